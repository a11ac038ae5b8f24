#include "format/parquet/codec.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <lz4.h>
#include <zlib.h>

#include "format/parquet/snappy.h"
#include "format/parquet/spec.h"
#include "ipc/flat_reader.h"

#define GZIP_OR_ZLIB_HEADER 32 // Added to the window's bits, it has zlib accept both.
#define HADOOP_HEADER_BYTES 8

// The most that a codec can make of one byte; or 0 if that is too much to help.
static const struct {
    const char *name;
    size_t ratio_max;
} CODECS[] = {{"none", 1},   {"snappy", 32}, {"gzip", 1032},  {"lzo", 0},
              {"brotli", 0}, {"lz4", 255},   {"zstd", 32768}, {"lz4_raw", 255}};

const char *hr_parquet_codec_name(int32_t codec) {
    return (size_t)codec < HR_COUNT_OF(CODECS) ? CODECS[codec].name : "unknown";
}

// What a library allocates for one page.
typedef struct {
    hr_arena arena;
    hr_error *err;
    bool has_failed;
} workspace;

static void *allocate(void *context, size_t size_bytes) {
    workspace *space = context;
    void *block = hr_arena_alloc(&space->arena, size_bytes, space->err);
    space->has_failed |= block == NULL;
    return block;
}

static void *allocate_items(void *context, unsigned count, unsigned item_bytes) {
    return allocate(context, (size_t)count * item_bytes);
}

static void leave_to_arena(void *context, void *block) {
    (void)context;
    (void)block;
}

// A page may hold several gzip members, one after another.
static bool inflate_gzip(hr_bytes stored, char *out, size_t size, workspace *space) {
    z_stream stream = {.next_in = (const Bytef *)stored.data,
                       .avail_in = (uInt)stored.size,
                       .avail_out = (uInt)size,
                       .zalloc = allocate_items,
                       .zfree = leave_to_arena,
                       .opaque = space};
    stream.next_out = (Bytef *)out;
    int result = inflateInit2(&stream, MAX_WBITS + GZIP_OR_ZLIB_HEADER);
    while (result == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END) {
        if (stream.avail_out == 0) {
            return true;
        }
        result = inflateReset(&stream);
    }
    return false;
}

static bool inflate_brotli(hr_bytes stored, char *out, size_t size, workspace *space) {
    BrotliDecoderState *state = BrotliDecoderCreateInstance(allocate, leave_to_arena, space);
    const uint8_t *next_in = (const uint8_t *)stored.data;
    uint8_t *next_out = (uint8_t *)out;
    return state != NULL &&
           BrotliDecoderDecompressStream(state, &stored.size, &next_in, &size, &next_out, NULL) ==
               BROTLI_DECODER_RESULT_SUCCESS &&
           size == 0;
}

static bool inflate_lz4(hr_bytes stored, char *out, size_t size) {
    return LZ4_decompress_safe(stored.data, out, (int)stored.size, (int)size) == (int)size;
}

// Hadoop puts two big-endian sizes before each block: plain, and then stored.
static bool inflate_hadoop_lz4(hr_bytes stored, char *out, size_t size) {
    while (stored.size >= HADOOP_HEADER_BYTES) {
        const size_t plain_bytes = __builtin_bswap32(hr_load_u32(stored.data));
        const hr_bytes block = {stored.data + HADOOP_HEADER_BYTES,
                                __builtin_bswap32(hr_load_u32(stored.data + sizeof(uint32_t)))};
        if (block.size > stored.size - HADOOP_HEADER_BYTES || plain_bytes > size ||
            !inflate_lz4(block, out, plain_bytes)) {
            return false;
        }
        stored =
            (hr_bytes){block.data + block.size, stored.size - HADOOP_HEADER_BYTES - block.size};
        out += plain_bytes;
        size -= plain_bytes;
    }
    return stored.size == 0 && size == 0;
}

static bool inflate_page(int32_t codec, hr_bytes stored, char *out, size_t size, workspace *space) {
    switch (codec) {
    case HR_PARQUET_SNAPPY:
        return hr_snappy_decompress(stored, out, size);
    case HR_PARQUET_GZIP:
        return inflate_gzip(stored, out, size, space);
    case HR_PARQUET_BROTLI:
        return inflate_brotli(stored, out, size, space);
    case HR_PARQUET_LZ4: // Writers have used this number both with Hadoop's framing and without.
        return inflate_hadoop_lz4(stored, out, size) || inflate_lz4(stored, out, size);
    default:
        return inflate_lz4(stored, out, size);
    }
}

static hr_status inflate_zstd(hr_inflater_pool *inflaters, hr_bytes stored, char *out, size_t size,
                              hr_error *err) {
    hr_inflater *inflater = NULL;
    HR_TRY(hr_inflater_pool_take(inflaters, HR_CODEC_ZSTD, &inflater, err));
    const hr_status status = hr_inflate_whole(inflater, (const uint8_t *)stored.data, stored.size,
                                              (uint8_t *)out, size, err);
    hr_inflater_pool_return(inflaters, inflater);
    return status;
}

hr_status hr_parquet_decompress(hr_inflater_pool *inflaters, int32_t codec, hr_bytes stored,
                                size_t size_bytes, hr_arena *arena, hr_bytes *out, hr_error *err) {
    const char *name = hr_parquet_codec_name(codec);
    if ((size_t)codec >= HR_COUNT_OF(CODECS) || codec == HR_PARQUET_LZO) {
        return hr_fail(err, HR_UNSUPPORTED, "the codec %d (%s) is not supported", codec, name);
    }
    if (CODECS[codec].ratio_max != 0 && size_bytes / CODECS[codec].ratio_max > stored.size) {
        return hr_fail(err, HR_CORRUPT, "a page claims that %zu bytes of %s make %zu", stored.size,
                       name, size_bytes);
    }
    char *plain = hr_arena_alloc(arena, size_bytes, err);
    if (plain == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_bytes){plain, size_bytes};
    if (size_bytes == 0) { // Some writers then store nothing, which no codec accepts.
        return HR_OK;
    }
    if (codec == HR_PARQUET_ZSTD) {
        return inflate_zstd(inflaters, stored, plain, size_bytes, err);
    }
    workspace space = {.arena = hr_arena_make(arena->memory), .err = err};
    const bool is_whole = inflate_page(codec, stored, plain, size_bytes, &space);
    hr_arena_release(&space.arena);
    if (space.has_failed) {
        return HR_NO_MEMORY;
    }
    return is_whole ? HR_OK : hr_fail(err, HR_CORRUPT, "a page's %s data is damaged", name);
}
