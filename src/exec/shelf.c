#include "exec/shelf.h"

#include <string.h>

bool hr_shelf_admit(hr_shelf *shelf, size_t size_bytes) {
    if (atomic_fetch_add(&shelf->resident_bytes, size_bytes) + size_bytes <=
        shelf->resident_bytes_max) {
        return true;
    }
    atomic_fetch_sub(&shelf->resident_bytes, size_bytes);
    return false;
}

hr_status hr_shelf_put(hr_shelf *shelf, hr_bytes data, hr_shelved **out, hr_error *err) {
    hr_memory *memory = shelf->context->memory;
    hr_shelved *block = hr_alloc_zeroed(memory, sizeof *block, err);
    if (block == NULL) {
        return HR_NO_MEMORY;
    }
    block->older = atomic_exchange(&shelf->newest, block);
    *out = block;
    if (!hr_shelf_admit(shelf, data.size)) {
        return hr_spill_write(shelf->spill, data.data, data.size, &block->extent, err);
    }
    block->data = hr_alloc(memory, data.size, err);
    if (block->data == NULL) {
        return HR_NO_MEMORY;
    }
    memcpy(block->data, data.data, data.size);
    block->extent.size_bytes = data.size;
    return HR_OK;
}

hr_status hr_shelf_get(hr_shelf *shelf, const hr_shelved *block, hr_buffer *buffer, hr_bytes *out,
                       hr_error *err) {
    if (block->next != NULL && block->next->data == NULL) {
        hr_spill_prefetch(shelf->spill, block->next->extent);
    }
    if (block->data != NULL) {
        *out = (hr_bytes){block->data, block->extent.size_bytes};
        return hr_activity_check(shelf->context->activity, err);
    }
    buffer->size = 0;
    if (buffer->capacity < block->extent.size_bytes) {
        hr_buffer_release(buffer); // Growing would double it, and a merge has hundreds.
    }
    char *data = hr_buffer_reserve(buffer, block->extent.size_bytes);
    HR_TRY(hr_buffer_check(buffer, err));
    *out = (hr_bytes){data, block->extent.size_bytes};
    return hr_spill_read(shelf->spill, block->extent, data, err);
}

void hr_shelf_drop(hr_shelf *shelf, hr_shelved *block) {
    if (block->data != NULL) {
        hr_free(shelf->context->memory, block->data, block->extent.size_bytes);
        atomic_fetch_sub(&shelf->resident_bytes, block->extent.size_bytes);
    } else {
        hr_spill_discard(shelf->spill, block->extent);
    }
    block->data = NULL;
    block->extent = (hr_spill_extent){0};
}

void hr_shelf_release(hr_shelf *shelf) {
    for (hr_shelved *block = shelf->newest; block != NULL;) {
        hr_shelved *older = block->older;
        hr_free(shelf->context->memory, block->data, block->extent.size_bytes);
        hr_free(shelf->context->memory, block, sizeof *block);
        block = older;
    }
    shelf->newest = NULL;
    hr_spill_close(shelf->spill);
    shelf->spill = NULL;
}

void hr_shelved_prepend(hr_shelved **into, hr_shelved *chain) {
    if (chain == NULL) {
        return;
    }
    hr_shelved *last = chain;
    while (last->next != NULL) {
        last = last->next;
    }
    last->next = *into;
    *into = chain;
}
