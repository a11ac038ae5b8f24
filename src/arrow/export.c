// export.c: arrays for the C data interface. A consumer may move any child out and release it on
// its own, so each array owns one block, which holds its pointers, its children's structs and
// copies of its small buffers. Large buffers are handed over as they are. They are built in a slab,
// at the sizes that the batch before leads one to expect, or else on the heap.
#include "arrow/export.h"

#include <stdlib.h>
#include <string.h>

#include "arrow/batch.h"
#include "arrow/export_spares.h"

#define BUFFER_ALIGNMENT HR_HEAP_BUFFER_ALIGNMENT
#define LENT_BYTES_MIN (16 * HR_KIB)
#define BATCH_ROWS_MAX (128 * 1024)
#define BATCH_BYTES_MAX (8 * HR_MIB)
#define BUDGET_SHARE 16 // A batch is no larger than this fraction of the budget.

struct hr_exporter {
    hr_arrow_batch batch;
    hr_spares *spares;
    uint64_t taken_rows;
    // The batch that was taken last, until the next one starts. The marks of its arrays keep the
    // sizes of their buffers.
    uint64_t model_rows;
    size_t model_bytes;
    hr_slab *slab; // Of the batch at hand, or NULL.
    size_t slab_bytes;
};

typedef struct {
    const void *buffers[HR_ARROW_BUFFERS_MAX + 1];
    void *owned[HR_ARROW_BUFFERS_MAX]; // Those that were built on the heap.
    hr_slab *slab;
    int64_t view_data_bytes; // The last buffer of a view type lists the sizes of its data buffers.
    struct ArrowArray dictionary;
    struct ArrowArray children[]; // Followed by pointers to them, and then the copied buffers.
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
    array_block *block = array->private_data;
    for (uint32_t i = 0; i < HR_ARROW_BUFFERS_MAX; i++) {
        free(block->owned[i]);
    }
    hr_slab_release(block->slab);
    free(block);
    array->release = NULL;
}

static size_t padded(size_t size_bytes) {
    return hr_align_up(size_bytes, BUFFER_ALIGNMENT);
}

// Leaves the children and the dictionary marked as released. *room is where copies may go.
static hr_status start_array(uint32_t child_count, size_t room_bytes, struct ArrowArray *out,
                             char **room, hr_error *err) {
    const size_t child_bytes = sizeof(struct ArrowArray) + sizeof(struct ArrowArray *);
    const size_t head_bytes = padded(sizeof(array_block) + child_count * child_bytes);
    array_block *block = aligned_alloc(BUFFER_ALIGNMENT, head_bytes + room_bytes);
    if (block == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "the system has no %zu bytes left for a result",
                       head_bytes + room_bytes);
    }
    memset(block, 0, head_bytes);
    *out = (struct ArrowArray){.n_children = child_count,
                               .buffers = block->buffers,
                               .children = (struct ArrowArray **)(block->children + child_count),
                               .release = release_array,
                               .private_data = block};
    for (uint32_t i = 0; i < child_count; i++) {
        out->children[i] = &block->children[i];
    }
    *room = (char *)block + head_bytes;
    return HR_OK;
}

// A consumer may keep what it is lent for ever, so most of that must be in use.
static bool is_worth_lending(size_t used_bytes, size_t capacity) {
    return used_bytes >= HR_MAX(LENT_BYTES_MIN, capacity / 2);
}

// The index of the buffer that holds `contents`, if it is better lent than copied; or -1.
static int find_lendable(const hr_arrow_array *array, hr_bytes contents, const hr_slab *slab) {
    for (int i = 0; i < (int)HR_COUNT_OF(array->buffers); i++) {
        const hr_buffer *buffer = &array->buffers[i];
        if (buffer->data == contents.data && buffer->memory == NULL &&
            (array->is_placed[i] ? slab != NULL
                                 : is_worth_lending(buffer->size, buffer->capacity))) {
            return i;
        }
    }
    return -1;
}

// With a NULL `slab`, the buffers that lie in one are copied.
static hr_status export_buffers(hr_slab *slab, hr_arrow_array *array, struct ArrowArray *out,
                                hr_error *err) {
    hr_bytes buffers[HR_ARROW_BUFFERS_MAX];
    int lendable[HR_ARROW_BUFFERS_MAX];
    const uint32_t count = hr_arrow_array_buffers(array, buffers);
    size_t room_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        lendable[i] = find_lendable(array, buffers[i], slab);
        room_bytes += lendable[i] < 0 ? padded(buffers[i].size) : 0;
    }
    char *room = NULL;
    HR_TRY(start_array(array->child_count, room_bytes, out, &room, err));
    array_block *block = out->private_data;
    for (uint32_t i = 0; i < count; i++) {
        const size_t size = buffers[i].size;
        char *data = lendable[i] < 0 ? room : array->buffers[lendable[i]].data;
        if (lendable[i] >= 0 && array->is_placed[lendable[i]]) {
            block->slab = block->slab != NULL ? block->slab : hr_slab_retain(slab);
        } else if (lendable[i] >= 0) {
            block->owned[i] = data;
            array->buffers[lendable[i]] = hr_buffer_make(NULL);
        } else {
            memcpy(data, buffers[i].data, size);
            room += padded(size);
        }
        memset(data + size, 0, padded(size) - size);
        block->buffers[i] = data;
        block->view_data_bytes = (int64_t)size;
    }
    out->n_buffers = count;
    if (array->null_count == 0 && hr_arrow_has_validity(array->field->type)) {
        block->buffers[0] = NULL;
    }
    if (hr_arrow_has_views(array->field->type)) {
        block->buffers[out->n_buffers++] = &block->view_data_bytes;
    }
    return HR_OK;
}

// After a failure *out may hold a part, which goes with its parent.
static hr_status export_array(hr_slab *slab, hr_arrow_array *array, struct ArrowArray *out,
                              hr_error *err) {
    HR_TRY(export_buffers(slab, array, out, err));
    out->length = array->length;
    out->null_count = array->null_count;
    for (uint32_t i = 0; i < array->child_count; i++) {
        HR_TRY(export_array(slab, &array->children[i], out->children[i], err));
    }
    if (array->dictionary != NULL) {
        out->dictionary = &((array_block *)out->private_data)->dictionary;
        HR_TRY(export_array(slab, &array->dictionary->values, out->dictionary, err));
    }
    return HR_OK;
}

// ---- Slabs ----

// Gives each large buffer its place in `data`, with room for `growth` times what it held in the
// model, and a little more. Returns the bytes that they take. With a NULL `data` it only counts.
static size_t place_buffers(hr_arrow_array *arrays, uint32_t count, double growth, char *data,
                            size_t at) {
    for (hr_arrow_array *array = arrays; array < arrays + count; array++) {
        // A bitmap does not know how to move out.
        for (uint32_t i = 0; i < 2 && array->field->type->kind != HR_TYPE_BOOL; i++) {
            const size_t expected = (size_t)((double)array->mark.sizes[i] * growth);
            const size_t capacity =
                expected < LENT_BYTES_MIN ? 0 : padded(expected + expected / 16);
            if (data != NULL && capacity > 0) {
                hr_buffer_release(&array->buffers[i]);
                array->buffers[i] = (hr_buffer){.data = data + at, .capacity = capacity};
                array->is_placed[i] = true;
            }
            at += capacity;
        }
        at = place_buffers(array->children, array->child_count, growth, data, at);
    }
    return at;
}

static uint64_t rows_max(const hr_exporter *exporter) {
    return HR_MIN(HR_MAX(exporter->taken_rows, 2 * HR_CHUNK_ROWS), BATCH_ROWS_MAX);
}

// Without a slab the buffers grow on the heap, so a failure does not matter yet.
static void enter_slab(hr_exporter *exporter) {
    hr_arrow_batch *batch = &exporter->batch;
    const double by_rows = (double)rows_max(exporter) / (double)exporter->model_rows;
    const double by_bytes =
        (double)batch->options.size_bytes_max / (double)HR_MAX(exporter->model_bytes, 1);
    const double growth = HR_MIN(by_rows, by_bytes);
    exporter->model_rows = 0;
    exporter->slab_bytes = place_buffers(batch->columns, batch->column_count, growth, NULL, 0);
    if (exporter->slab_bytes > 0) {
        exporter->slab = hr_spares_take(exporter->spares, exporter->slab_bytes);
    }
    if (exporter->slab != NULL) {
        place_buffers(batch->columns, batch->column_count, growth, hr_slab_data(exporter->slab), 0);
    }
}

static size_t count_bytes(const hr_arrow_array *arrays, uint32_t count, bool only_placed) {
    size_t size_bytes = 0;
    for (const hr_arrow_array *array = arrays; array < arrays + count; array++) {
        for (uint32_t i = 0; i < 2; i++) {
            size_bytes += array->is_placed[i] || !only_placed ? array->buffers[i].size : 0;
        }
        size_bytes += count_bytes(array->children, array->child_count, only_placed);
    }
    return size_bytes;
}

static void forget_places(hr_arrow_array *arrays, uint32_t count) {
    for (hr_arrow_array *array = arrays; array < arrays + count; array++) {
        for (uint32_t i = 0; i < 2; i++) {
            array->buffers[i] = array->is_placed[i] ? hr_buffer_make(NULL) : array->buffers[i];
            array->is_placed[i] = false;
        }
        forget_places(array->children, array->child_count);
    }
}

static void leave_slab(hr_exporter *exporter) {
    if (exporter->slab != NULL) {
        forget_places(exporter->batch.columns, exporter->batch.column_count);
        hr_slab_release(exporter->slab);
        exporter->slab = NULL;
    }
}

// ---- The exporter ----

hr_status hr_exporter_take(hr_exporter *exporter, struct ArrowArray *out, hr_error *err) {
    hr_arrow_batch *batch = &exporter->batch;
    char *room = NULL;
    out->release = NULL;
    HR_TRY(start_array(batch->column_count, 0, out, &room, err));
    out->length = batch->length;
    out->n_buffers = 1; // A struct's validity, which stays NULL.
    const size_t placed_bytes = count_bytes(batch->columns, batch->column_count, true);
    hr_slab *slab = is_worth_lending(placed_bytes, exporter->slab_bytes) ? exporter->slab : NULL;
    exporter->model_bytes = count_bytes(batch->columns, batch->column_count, false);
    exporter->model_rows = (uint64_t)batch->length;
    exporter->taken_rows += exporter->model_rows;
    for (uint32_t i = 0; i < batch->column_count; i++) {
        hr_arrow_array_mark(&batch->columns[i]);
        const hr_status status = export_array(slab, &batch->columns[i], out->children[i], err);
        if (status != HR_OK) {
            release_array(out);
            return status;
        }
    }
    leave_slab(exporter);
    hr_arrow_batch_clear(batch);
    return HR_OK;
}

// Not the dictionaries, whose values stay for the next batch.
static void build_on_heap(hr_arrow_array *arrays, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        arrays[i].buffers[0] = arrays[i].buffers[1] = hr_buffer_make(NULL);
        build_on_heap(arrays[i].children, arrays[i].child_count);
    }
}

hr_status hr_exporter_open(hr_memory *memory, const hr_schema *schema, hr_exporter **out,
                           hr_error *err) {
    hr_exporter *exporter = hr_alloc_zeroed(memory, sizeof *exporter, err);
    if (exporter == NULL) {
        return HR_NO_MEMORY;
    }
    // Every array carries its own dictionary, which should not dwarf its rows.
    const hr_arrow_batch_options options = {
        .size_bytes_max = HR_MIN(BATCH_BYTES_MAX, hr_memory_limit(memory) / BUDGET_SHARE),
        .whole_entries_max = HR_CHUNK_ROWS};
    hr_status status = hr_arrow_batch_open(&exporter->batch, memory, schema, options, err);
    exporter->spares = hr_spares_open();
    if (status == HR_OK && exporter->spares == NULL) {
        status = hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    if (status != HR_OK) {
        hr_exporter_close(exporter);
        return status;
    }
    build_on_heap(exporter->batch.columns, exporter->batch.column_count);
    *out = exporter;
    return HR_OK;
}

void hr_exporter_close(hr_exporter *exporter) {
    if (exporter != NULL) {
        hr_memory *memory = exporter->batch.context.arena.memory;
        leave_slab(exporter);
        hr_arrow_batch_close(&exporter->batch);
        hr_spares_close(exporter->spares);
        hr_free(memory, exporter, sizeof *exporter);
    }
}

hr_status hr_exporter_append(hr_exporter *exporter, const hr_chunk *chunk, uint32_t *position,
                             hr_error *err) {
    if (exporter->model_rows > 0) {
        enter_slab(exporter);
    }
    return hr_arrow_batch_append(&exporter->batch, chunk, position, err);
}

uint64_t hr_exporter_length(const hr_exporter *exporter) {
    return (uint64_t)exporter->batch.length;
}

bool hr_exporter_is_full(const hr_exporter *exporter) {
    return hr_exporter_length(exporter) + HR_CHUNK_ROWS > rows_max(exporter);
}
