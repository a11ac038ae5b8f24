#include "spill/overflow.h"

#include <string.h>

bool hr_overflow_admit(hr_overflow *overflow, size_t size_bytes) {
    const size_t total_bytes = atomic_fetch_add(&overflow->resident_bytes, size_bytes) + size_bytes;
    if (hr_grant_ask(overflow->context->memory, total_bytes, overflow->resident_bytes_max)) {
        return true;
    }
    atomic_fetch_sub(&overflow->resident_bytes, size_bytes);
    return false;
}

hr_status hr_overflow_put(hr_overflow *overflow, hr_bytes data, hr_overflow_block **out,
                          hr_error *err) {
    hr_memory *memory = overflow->context->memory;
    hr_overflow_block *block = hr_alloc_zeroed(memory, sizeof *block, err);
    if (block == NULL) {
        return HR_NO_MEMORY;
    }
    block->older = atomic_exchange(&overflow->newest, block);
    *out = block;
    if (!hr_overflow_admit(overflow, data.size)) {
        return hr_spill_write(overflow->spill, data.data, data.size, &block->extent, err);
    }
    block->data = hr_alloc(memory, data.size, err);
    if (block->data == NULL) {
        return HR_NO_MEMORY;
    }
    memcpy(block->data, data.data, data.size);
    block->extent.size_bytes = data.size;
    return HR_OK;
}

hr_status hr_overflow_get(hr_overflow *overflow, const hr_overflow_block *block, hr_buffer *buffer,
                          hr_bytes *out, hr_error *err) {
    if (block->next != NULL && block->next->data == NULL) {
        hr_spill_prefetch(overflow->spill, block->next->extent);
    }
    if (block->data != NULL) {
        *out = (hr_bytes){block->data, block->extent.size_bytes};
        return hr_activity_check(overflow->context->activity, err);
    }
    buffer->size = 0;
    if (buffer->capacity < block->extent.size_bytes) {
        hr_buffer_release(buffer); // Growing would double it, and a merge has hundreds.
    }
    char *data = hr_buffer_reserve(buffer, block->extent.size_bytes);
    HR_TRY(hr_buffer_check(buffer, err));
    *out = (hr_bytes){data, block->extent.size_bytes};
    return hr_spill_read(overflow->spill, block->extent, data, err);
}

void hr_overflow_drop(hr_overflow *overflow, hr_overflow_block *block) {
    if (block->data != NULL) {
        hr_free(overflow->context->memory, block->data, block->extent.size_bytes);
        atomic_fetch_sub(&overflow->resident_bytes, block->extent.size_bytes);
    } else {
        hr_spill_discard(overflow->spill, block->extent);
    }
    block->data = NULL;
    block->extent = (hr_spill_extent){0};
}

void hr_overflow_release(hr_overflow *overflow) {
    for (hr_overflow_block *block = overflow->newest; block != NULL;) {
        hr_overflow_block *older = block->older;
        hr_free(overflow->context->memory, block->data, block->extent.size_bytes);
        hr_free(overflow->context->memory, block, sizeof *block);
        block = older;
    }
    overflow->newest = NULL;
    hr_spill_close(overflow->spill);
    overflow->spill = NULL;
}

void hr_overflow_prepend(hr_overflow_block **into, hr_overflow_block *chain) {
    if (chain == NULL) {
        return;
    }
    hr_overflow_block *last = chain;
    while (last->next != NULL) {
        last = last->next;
    }
    last->next = *into;
    *into = chain;
}
