// codec.h: compressed buffers: the prefix, and LZ4 frames or ZSTD, decoded whole or bit by bit.
// An hr_inflater is for one thread at a time, and serves any number of buffers in turn.
#pragma once

#include "ipc/metadata.h"

#define HR_CODEC_PREFIX_BYTES 8

typedef struct {
    uint64_t size_bytes; // When decoded.
    bool is_raw;         // What follows the prefix is not compressed after all.
} hr_codec_prefix;

// For a buffer that takes `stored_bytes` in the file. `stored` holds its prefix, if it is large
// enough to have one. Refuses a size that the codec could not reach from so few bytes.
HR_MUST_USE hr_status hr_codec_read_prefix(hr_codec codec, const uint8_t *stored,
                                           uint64_t stored_bytes, hr_codec_prefix *out,
                                           hr_error *err);

typedef struct hr_inflater hr_inflater;

// Borrows `memory`, to which it charges what the library allocates. The caller owns *out.
HR_MUST_USE hr_status hr_inflater_open(hr_memory *memory, hr_codec codec, hr_inflater **out,
                                       hr_error *err);
// Accepts NULL.
void hr_inflater_close(hr_inflater *inflater);
hr_codec hr_inflater_codec(const hr_inflater *inflater);
size_t hr_inflater_size_bytes(const hr_inflater *inflater);

// Decodes all that follows a prefix, which must come to exactly `size_bytes`.
HR_MUST_USE hr_status hr_inflate_whole(hr_inflater *inflater, const uint8_t *input,
                                       size_t input_bytes, uint8_t *output, size_t size_bytes,
                                       hr_error *err);

// A step moves both pointers on, and takes as much from both sizes.
typedef struct {
    const uint8_t *input;
    size_t input_bytes;
    bool input_ends; // No input follows this.
    uint8_t *output;
    size_t output_bytes;
} hr_inflate_window;

// Starts on a buffer that must come to exactly `size_bytes`. Also the only way on after a failure.
void hr_inflate_begin(hr_inflater *inflater, uint64_t size_bytes);

// Runs until it needs more input or more room. There must be no more room than bytes to come.
// Once they have all come, steps with no room read on to the frame's end and its checksum. The
// first input must hold the whole header of the frame.
HR_MUST_USE hr_status hr_inflate_step(hr_inflater *inflater, hr_inflate_window *window,
                                      hr_error *err);
bool hr_inflate_is_done(const hr_inflater *inflater);
