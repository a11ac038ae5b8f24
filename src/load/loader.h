// loader.h: what the scans of one engine share, beside the cache. Any thread may use it.
#pragma once

#include "cache/cache.h"
#include "ipc/codec.h"
#include "load/store.h"

// Borrows `budget`. On success the caller owns *out.
HR_MUST_USE hr_status hr_loader_open(hr_memory *budget, uint32_t thread_count, hr_loader **out,
                                     hr_error *err);
// Accepts NULL. Call it after the I/O layer is drained and the cache is closed.
void hr_loader_close(hr_loader *loader);

// Scans that are running, which share the memory for read-ahead.
_Atomic uint32_t *hr_loader_scan_count(hr_loader *loader);
// What they hold together, by their own estimates.
_Atomic uint64_t *hr_loader_held_bytes(hr_loader *loader);
// Groups of reads that the kernel has yet to finish. They hold memory even if nobody wants them.
_Atomic uint32_t *hr_loader_fetch_count(hr_loader *loader);

// A decoder that was used before if there is one, since a new one costs page faults.
HR_MUST_USE hr_status hr_loader_take_inflater(hr_loader *loader, hr_codec codec, hr_inflater **out,
                                              hr_error *err);
// Accepts NULL.
void hr_loader_return_inflater(hr_loader *loader, hr_inflater *inflater);

// ---- Notes: a few bytes about a slice, which outlast it in a table of fixed size ----

typedef struct {
    uint64_t words[3];
} hr_note;

// It may push out another note, or do nothing if there is no memory.
void hr_loader_put_note(hr_loader *loader, const hr_slice_key *key, const hr_note *note);
bool hr_loader_get_note(hr_loader *loader, const hr_slice_key *key, hr_note *out);

// ---- News: where scans have lately started to load, so that others can join them ----

typedef struct {
    uint64_t file_id;
    uint64_t first_row;
    uint32_t batch;
} hr_news;

void hr_loader_announce(hr_loader *loader, hr_news news);
// The position from which only later news is read.
uint64_t hr_loader_news_position(hr_loader *loader);
// Reads the item at *position, or the oldest that is left, and moves on. False if there is none.
bool hr_loader_read_news(hr_loader *loader, uint64_t *position, hr_news *out);
