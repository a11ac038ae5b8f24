// stock.h: what one worker has drawn from the budget ahead of need, or has yet to give back.
//
// Credit is bytes that one of the budget's gauges already counts, but no block uses. Spans are free
// pages that the pool takes to be in use. Only the worker and its stand-ins use a stock, so its
// cache lines stay on one core; but any thread may empty it, as one must before it fails.
#pragma once

#include "memory/pool.h"

#define HR_SPAN_COUNT_MAX 16

typedef enum { HR_GAUGE_USED, HR_GAUGE_RESIDENT, HR_GAUGE_HEAP, HR_GAUGE_COUNT } hr_gauge_name;

typedef struct {
    char *start;
    size_t size_bytes;
} hr_span;

typedef struct {
    _Alignas(HR_CACHE_LINE_BYTES) _Atomic size_t credits[HR_GAUGE_COUNT];
    size_t credit_bytes; // Drawn at a time. It keeps at most twice that.
    size_t span_bytes_max;

    pthread_mutex_t lock; // Guards what follows. No other lock is taken under it.
    size_t span_bytes;
    uint32_t span_count;
    hr_span spans[HR_SPAN_COUNT_MAX];
} hr_stock;

// `share_bytes` is the budget over the number of workers.
void hr_stock_init(hr_stock *stock, size_t share_bytes);
// It must be empty.
void hr_stock_destroy(hr_stock *stock);

// As hr_gauge_raise and hr_gauge_lower on gauges[name]. `stock` may be NULL.
bool hr_stock_raise(hr_stock *stock, hr_gauge *gauges, hr_gauge_name name, size_t size_bytes,
                    size_t limit_bytes);
void hr_stock_lower(hr_stock *stock, hr_gauge *gauges, hr_gauge_name name, size_t size_bytes);
void hr_stock_return_credit(hr_stock *stock, hr_gauge *gauges);

// Takes pages from the shortest span that has enough, or only from one that begins `at`, unless
// that is NULL. NULL if there is none.
void *hr_stock_take_pages(hr_stock *stock, const void *at, size_t size_bytes);
// What the stock has no room for goes to the pool.
void hr_stock_give_pages(hr_stock *stock, void *pages, size_t size_bytes);
// Gives every span to the pool, and says whether there was any.
bool hr_stock_return_pages(hr_stock *stock);
