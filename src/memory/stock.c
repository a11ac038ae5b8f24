#include "memory/stock.h"

#include <string.h>

#include "memory/poison.h"

#define CREDIT_BYTES_MAX (64 * HR_KIB)
#define SPAN_BYTES_MAX (4 * HR_MIB)

// All stocks together hold at most 1/512 of the budget as credit, and 1/128 as pages.
void hr_stock_init(hr_stock *stock, size_t share_bytes) {
    *stock = (hr_stock){.credit_bytes = HR_MIN(share_bytes / 1024, CREDIT_BYTES_MAX),
                        .span_bytes_max = HR_MIN(share_bytes / 128, SPAN_BYTES_MAX),
                        .lock = PTHREAD_MUTEX_INITIALIZER};
}

void hr_stock_destroy(hr_stock *stock) {
    HR_ASSERT(stock->span_count == 0);
    pthread_mutex_destroy(&stock->lock);
}

static bool spend(_Atomic size_t *credit, size_t size_bytes) {
    size_t held_bytes = atomic_load_explicit(credit, memory_order_relaxed);
    while (held_bytes >= size_bytes) {
        if (atomic_compare_exchange_weak(credit, &held_bytes, held_bytes - size_bytes)) {
            return true;
        }
    }
    return false;
}

bool hr_stock_raise(hr_stock *stock, hr_gauge *gauges, hr_gauge_name name, size_t size_bytes,
                    size_t limit_bytes) {
    if (stock != NULL && spend(&stock->credits[name], size_bytes)) {
        return true;
    }
    if (stock != NULL && size_bytes < stock->credit_bytes &&
        hr_gauge_raise(&gauges[name], size_bytes + stock->credit_bytes, limit_bytes)) {
        stock->credits[name] += stock->credit_bytes;
        return true;
    }
    return hr_gauge_raise(&gauges[name], size_bytes, limit_bytes);
}

void hr_stock_lower(hr_stock *stock, hr_gauge *gauges, hr_gauge_name name, size_t size_bytes) {
    if (stock == NULL || size_bytes > stock->credit_bytes) {
        hr_gauge_lower(&gauges[name], size_bytes);
    } else if (atomic_fetch_add(&stock->credits[name], size_bytes) + size_bytes >
                   2 * stock->credit_bytes &&
               spend(&stock->credits[name], stock->credit_bytes)) {
        hr_gauge_lower(&gauges[name], stock->credit_bytes);
    }
}

void hr_stock_return_credit(hr_stock *stock, hr_gauge *gauges) {
    for (hr_gauge_name name = 0; name < HR_GAUGE_COUNT; name++) {
        if (stock->credits[name] > 0) {
            hr_gauge_lower(&gauges[name], atomic_exchange(&stock->credits[name], 0));
        }
    }
}

static void remove_span(hr_stock *stock, hr_span *span) {
    *span = stock->spans[--stock->span_count];
}

void *hr_stock_take_pages(hr_stock *stock, const void *at, size_t size_bytes) {
    if (size_bytes > stock->span_bytes_max) {
        return NULL;
    }
    pthread_mutex_lock(&stock->lock);
    hr_span *best = NULL;
    for (hr_span *span = stock->spans; span < stock->spans + stock->span_count; span++) {
        if (span->size_bytes >= size_bytes && (at == NULL || span->start == at) &&
            (best == NULL || span->size_bytes < best->size_bytes)) {
            best = span;
        }
    }
    char *const pages = best != NULL ? best->start : NULL;
    if (best != NULL) {
        stock->span_bytes -= size_bytes;
        *best = (hr_span){pages + size_bytes, best->size_bytes - size_bytes};
        if (best->size_bytes == 0) {
            remove_span(stock, best);
        }
    }
    pthread_mutex_unlock(&stock->lock);
    return pages;
}

// Removes the spans that touch `span`, and gives the one that they make with it.
static hr_span absorb_neighbours(hr_stock *stock, hr_span span) {
    for (uint32_t i = stock->span_count; i-- > 0;) {
        hr_span *const other = &stock->spans[i];
        if (other->start + other->size_bytes == span.start ||
            span.start + span.size_bytes == other->start) {
            span = (hr_span){HR_MIN(span.start, other->start), span.size_bytes + other->size_bytes};
            remove_span(stock, other);
        }
    }
    return span;
}

static uint32_t remove_all(hr_stock *stock, hr_span *out) {
    const uint32_t count = stock->span_count;
    memcpy(out, stock->spans, count * sizeof *out);
    stock->span_count = 0;
    stock->span_bytes = 0;
    return count;
}

static void give_to_pool(const hr_span *spans, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        hr_pool_give(spans[i].start, spans[i].size_bytes);
    }
}

void hr_stock_give_pages(hr_stock *stock, void *pages, size_t size_bytes) {
    if (size_bytes > stock->span_bytes_max / 2) {
        hr_pool_give(pages, size_bytes);
        return;
    }
    hr_poison(pages, size_bytes);
    pthread_mutex_lock(&stock->lock);
    const hr_span joined = absorb_neighbours(stock, (hr_span){pages, size_bytes});
    stock->spans[stock->span_count++] = joined;
    stock->span_bytes += size_bytes;
    // All go at once, so that the pages of an operator that frees many blocks go in long runs.
    hr_span returned[HR_SPAN_COUNT_MAX];
    uint32_t count = 0;
    if (stock->span_count == HR_SPAN_COUNT_MAX || stock->span_bytes > stock->span_bytes_max) {
        count = remove_all(stock, returned);
    }
    pthread_mutex_unlock(&stock->lock);
    give_to_pool(returned, count);
}

bool hr_stock_return_pages(hr_stock *stock) {
    hr_span returned[HR_SPAN_COUNT_MAX];
    pthread_mutex_lock(&stock->lock);
    const uint32_t count = remove_all(stock, returned);
    pthread_mutex_unlock(&stock->lock);
    give_to_pool(returned, count);
    return count > 0;
}
