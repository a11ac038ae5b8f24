// export.c: arrays for the C data interface. A consumer may move any child out and release it on
// its own, so each array owns one block, which holds its pointers, its children's structs and its
// buffers.
#include "output/export.h"

#include <stdlib.h>
#include <string.h>

#include "vector/arrow_batch.h"

#define BUFFER_ALIGNMENT 64
#define BUDGET_SHARE 16 // An array may be built in this fraction of the budget.

typedef struct {
    const void *buffers[HR_ARROW_BUFFERS_MAX + 1];
    int64_t view_data_bytes; // The last buffer of a view type lists the sizes of its data buffers.
    struct ArrowArray dictionary;
    struct ArrowArray children[]; // Followed by pointers to them, and then the buffers.
} array_block;

static void release_array(struct ArrowArray *array) {
    for (int64_t i = 0; i < array->n_children; i++) {
        if (array->children[i]->release != NULL) {
            array->children[i]->release(array->children[i]);
        }
    }
    if (array->dictionary != NULL && array->dictionary->release != NULL) {
        array->dictionary->release(array->dictionary);
    }
    free(array->private_data);
    array->release = NULL;
}

// Copies the buffers into *out, and leaves its children and dictionary marked as released.
static hr_status start_array(const hr_bytes *buffers, uint32_t buffer_count, uint32_t child_count,
                             struct ArrowArray *out, hr_error *err) {
    const size_t child_bytes = sizeof(struct ArrowArray) + sizeof(struct ArrowArray *);
    const size_t head_bytes =
        hr_align_up(sizeof(array_block) + child_count * child_bytes, BUFFER_ALIGNMENT);
    size_t size = head_bytes;
    for (uint32_t i = 0; i < buffer_count; i++) {
        size += hr_align_up(buffers[i].size, BUFFER_ALIGNMENT);
    }
    array_block *block = aligned_alloc(BUFFER_ALIGNMENT, size);
    if (block == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "the system has no %zu bytes left for a result", size);
    }
    memset(block, 0, head_bytes);
    *out = (struct ArrowArray){.n_buffers = buffer_count,
                               .n_children = child_count,
                               .buffers = block->buffers,
                               .children = (struct ArrowArray **)(block->children + child_count),
                               .release = release_array,
                               .private_data = block};
    for (uint32_t i = 0; i < child_count; i++) {
        out->children[i] = &block->children[i];
    }
    char *next = (char *)block + head_bytes;
    for (uint32_t i = 0; i < buffer_count; i++) {
        const size_t padded_bytes = hr_align_up(buffers[i].size, BUFFER_ALIGNMENT);
        memcpy(next, buffers[i].data, buffers[i].size);
        memset(next + buffers[i].size, 0, padded_bytes - buffers[i].size);
        block->buffers[i] = next;
        next += padded_bytes;
    }
    return HR_OK;
}

// After a failure *out may hold a part, which goes with its parent.
static hr_status export_array(const hr_arrow_array *array, struct ArrowArray *out, hr_error *err) {
    hr_bytes buffers[HR_ARROW_BUFFERS_MAX];
    const uint32_t count = hr_arrow_array_buffers(array, buffers);
    HR_TRY(start_array(buffers, count, array->child_count, out, err));
    array_block *block = out->private_data;
    out->length = array->length;
    out->null_count = array->null_count;
    if (array->null_count == 0 && hr_arrow_has_validity(array->field->type)) {
        block->buffers[0] = NULL;
    }
    if (hr_arrow_has_views(array->field->type)) {
        block->view_data_bytes = (int64_t)buffers[count - 1].size;
        block->buffers[out->n_buffers++] = &block->view_data_bytes;
    }
    for (uint32_t i = 0; i < array->child_count; i++) {
        HR_TRY(export_array(&array->children[i], out->children[i], err));
    }
    if (array->dictionary != NULL) {
        out->dictionary = &block->dictionary;
        HR_TRY(export_array(&array->dictionary->values, out->dictionary, err));
    }
    return HR_OK;
}

static hr_status export_batch(const hr_arrow_batch *batch, struct ArrowArray *out, hr_error *err) {
    HR_TRY(start_array(NULL, 0, batch->column_count, out, err));
    out->length = batch->length;
    out->n_buffers = 1; // A struct's validity, which stays NULL.
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const hr_status status = export_array(&batch->columns[i], out->children[i], err);
        if (status != HR_OK) {
            release_array(out);
            return status;
        }
    }
    return HR_OK;
}

static hr_status export_up_to(size_t size_bytes_max, hr_memory *scratch, const hr_schema *schema,
                              const hr_chunk *chunk, uint32_t *position, struct ArrowArray *out,
                              hr_error *err) {
    out->release = NULL;
    // Every array carries its own dictionary, which should not dwarf its rows.
    const hr_arrow_batch_options options = {.size_bytes_max = size_bytes_max,
                                            .whole_entries_max = HR_CHUNK_ROWS};
    hr_arrow_batch batch;
    hr_status status = hr_arrow_batch_open(&batch, scratch, schema, options, err);
    if (status == HR_OK) {
        status = hr_arrow_batch_append(&batch, chunk, position, err);
    }
    if (status == HR_OK) {
        status = export_batch(&batch, out, err);
    }
    hr_arrow_batch_close(&batch);
    return status;
}

hr_status hr_export_rows(hr_memory *scratch, const hr_schema *schema, const hr_chunk *chunk,
                         uint32_t *position, struct ArrowArray *out, hr_error *err) {
    return export_up_to(hr_memory_limit(scratch) / BUDGET_SHARE, scratch, schema, chunk, position,
                        out, err);
}

hr_status hr_export_chunk(hr_memory *scratch, const hr_schema *schema, const hr_chunk *chunk,
                          struct ArrowArray *out, hr_error *err) {
    uint32_t position = 0;
    HR_TRY(export_up_to(SIZE_MAX, scratch, schema, chunk, &position, out, err));
    if (position < chunk->rows.count) {
        release_array(out);
        return hr_fail(err, HR_UNSUPPORTED,
                       "the rows are too many for the codes or offsets of one Arrow array");
    }
    return HR_OK;
}
