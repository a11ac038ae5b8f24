#include "vector/spread.h"

#include <string.h>

#include "memory/pool.h"

// Each is about the least work that is worth waking a worker for.
#define ZEROED_TOGETHER_BYTES HR_MIB
#define FREED_TOGETHER 512

typedef struct {
    char *start;
    size_t count;
    size_t stride_bytes;
} items;

static hr_status zero_some(void *context, size_t index, hr_error *err) {
    (void)err;
    const items *bytes = context;
    const size_t first = index * ZEROED_TOGETHER_BYTES;
    memset(bytes->start + first, 0, HR_MIN(bytes->count - first, ZEROED_TOGETHER_BYTES));
    return HR_OK;
}

static void visit_all(items all, size_t together, hr_visit_function *visit, hr_workers *workers) {
    hr_error ignored;
    const hr_status status =
        hr_workers_for_each(workers, hr_divide_up(all.count, together), visit, &all, &ignored);
    HR_ASSERT(status == HR_OK);
}

void *hr_spread_alloc_zeroed(hr_memory *memory, size_t size_bytes, hr_workers *workers,
                             hr_error *err) {
    if (size_bytes > HR_POOL_BLOCK_BYTES_MAX) { // The kernel zeroes these as they are first used.
        return hr_alloc_zeroed(memory, size_bytes, err);
    }
    char *block = hr_alloc(memory, size_bytes, err);
    if (block != NULL) {
        visit_all((items){block, size_bytes, 1}, ZEROED_TOGETHER_BYTES, zero_some, workers);
    }
    return block;
}

static hr_status free_some(void *context, size_t index, hr_error *err) {
    (void)err;
    const items *all = context;
    const size_t end = HR_MIN((index + 1) * FREED_TOGETHER, all->count);
    for (size_t i = index * FREED_TOGETHER; i < end; i++) {
        hr_batch **batch = (hr_batch **)(all->start + i * all->stride_bytes);
        hr_batch_free(*batch);
        *batch = NULL;
    }
    return HR_OK;
}

void hr_spread_free_batches(hr_batch **first, size_t count, size_t stride_bytes,
                            hr_workers *workers) {
    visit_all((items){(char *)first, count, stride_bytes}, FREED_TOGETHER, free_some, workers);
}
