// builder.c: a tree of growing columns, in the shape of the type.
#include "vector/builder.h"

#include <string.h>

#include "base/checkpoint.h"
#include "memory/buffer.h"
#include "task/workers.h"
#include "vector/gather.h"

typedef struct column column;
struct column {
    hr_vector *view; // Its storage, length and children are always current.
    hr_buffer data;
    hr_buffer validity; // Empty until the first row that may be null.
    bool has_nulls;
    column *children;
};

struct hr_builder {
    hr_arena shape;   // The columns and their views.
    hr_arena bytes;   // Of strings, which never move.
    hr_arena scratch; // For one append.
    hr_vector view;
    column root;
};

static hr_status column_open(column *target, hr_vector *view, const hr_type *type, hr_arena *arena,
                             hr_error *err) {
    type = hr_type_value(type);
    *view = (hr_vector){.storage = hr_type_storage(type)};
    *target = (column){.view = view,
                       .data = hr_buffer_make(arena->memory),
                       .validity = hr_buffer_make(arena->memory)};
    if (type->field_count == 0) {
        return HR_OK;
    }
    hr_vector *views = HR_NEW(arena, hr_vector, type->field_count, err);
    target->children = views == NULL ? NULL : HR_NEW(arena, column, type->field_count, err);
    if (target->children == NULL) {
        return HR_NO_MEMORY;
    }
    view->children = views;
    for (uint32_t i = 0; i < type->field_count; i++) {
        view->child_count++;
        HR_TRY(column_open(&target->children[i], &views[i], type->fields[i].type, arena, err));
    }
    return HR_OK;
}

static void column_close(column *target) {
    hr_buffer_release(&target->data);
    hr_buffer_release(&target->validity);
    for (uint32_t i = 0; i < target->view->child_count; i++) {
        column_close(&target->children[i]);
    }
}

hr_status hr_builder_open(hr_memory *memory, const hr_type *type, hr_builder **out, hr_error *err) {
    *out = NULL;
    hr_builder *builder = hr_alloc_zeroed(memory, sizeof *builder, err);
    if (builder == NULL) {
        return HR_NO_MEMORY;
    }
    builder->shape = builder->bytes = builder->scratch = hr_arena_make(memory);
    const hr_status status =
        column_open(&builder->root, &builder->view, type, &builder->shape, err);
    if (status != HR_OK) {
        hr_builder_close(builder);
        return status;
    }
    *out = builder;
    return HR_OK;
}

void hr_builder_close(hr_builder *builder) {
    if (builder == NULL) {
        return;
    }
    hr_memory *memory = builder->shape.memory;
    column_close(&builder->root);
    hr_arena_release(&builder->shape);
    hr_arena_release(&builder->bytes);
    hr_arena_release(&builder->scratch);
    hr_free(memory, builder, sizeof *builder);
}

static void close_builder(void *builder) {
    hr_builder_close(builder);
}

hr_status hr_builder_open_in(hr_arena *arena, const hr_type *type, hr_builder **out,
                             hr_error *err) {
    HR_TRY(hr_builder_open(arena->memory, type, out, err));
    return hr_arena_defer(arena, close_builder, *out, err);
}

// Makes room for `count` rows, without counting them. *data is NULL for a struct. If the column
// keeps a bitmap afterwards, the new bits are the caller's to set.
static hr_status grow(column *target, uint32_t count, bool may_be_null, void **data,
                      hr_error *err) {
    const uint32_t length = target->view->length;
    HR_TRY(hr_check_growth(length, count, err));
    const size_t width = hr_storage_bytes(target->view->storage);
    *data = width == 0 ? NULL : hr_buffer_extend(&target->data, count * width);
    HR_TRY(hr_buffer_check(&target->data, err));
    if (may_be_null || target->validity.size > 0) {
        const size_t size = hr_bits_size((size_t)length + count);
        hr_buffer_append_repeated(&target->validity, (char)0xFF, size - target->validity.size);
        HR_TRY(hr_buffer_check(&target->validity, err));
    }
    return HR_OK;
}

static hr_status append(hr_builder *builder, column *target, const hr_vector *vector, hr_rows rows,
                        hr_error *err);

// `data` holds the entries of `vector`, which is flat, and whose every row is being appended.
static hr_status append_children(hr_builder *builder, column *target, const hr_vector *vector,
                                 void *data, hr_error *err) {
    for (uint32_t i = 0; i < target->view->child_count; i++) {
        column *child = &target->children[i];
        const uint32_t base = child->view->length;
        hr_child_rows used = {vector->children[i], hr_rows_all(vector->length)};
        if (vector->storage == HR_STORAGE_LIST) {
            HR_TRY(hr_pack_lists(vector, data, base, &builder->scratch, &used, err));
        } else if (vector->storage == HR_STORAGE_UNION) {
            HR_TRY(hr_pack_member(vector, i, data, base, &builder->scratch, &used, err));
        }
        HR_TRY(append(builder, child, &used.vector, used.rows, err));
    }
    return HR_OK;
}

static hr_status append(hr_builder *builder, column *target, const hr_vector *vector, hr_rows rows,
                        hr_error *err) {
    hr_vector *view = target->view;
    HR_ASSERT(vector->storage == view->storage);
    if (rows.count == 0) {
        return HR_OK;
    }
    HR_TRY(hr_check_growth(view->length, rows.count, err));
    hr_vector flat = *vector;
    if (flat.encoding != HR_FLAT || view->child_count > 0) {
        HR_TRY(hr_vector_flatten(vector, rows, &builder->scratch, &flat, err));
        rows = hr_rows_all(rows.count);
    }
    void *data = NULL;
    HR_TRY(grow(target, rows.count, flat.validity != NULL, &data, err));
    hr_gather_values(data, flat.data, hr_storage_bytes(view->storage), rows);
    uint8_t *bits = (uint8_t *)target->validity.data;
    if (flat.validity != NULL) {
        target->has_nulls |= !hr_gather_bits(bits, view->length, flat.validity, rows);
    } else if (target->validity.size > 0) {
        hr_bits_fill(bits, view->length, rows.count, true);
    }
    if (view->storage == HR_STORAGE_BYTES) {
        HR_TRY(hr_own_bytes(data, rows.count, flat.validity == NULL ? NULL : bits, view->length,
                            &builder->bytes, err));
    }
    view->length += rows.count;
    return append_children(builder, target, &flat, data, err);
}

hr_status hr_builder_append(hr_builder *builder, const hr_vector *vector, hr_rows rows,
                            hr_error *err) {
    const hr_status status = append(builder, &builder->root, vector, rows, err);
    hr_arena_reset(&builder->scratch);
    return status;
}

static hr_status append_stretch(hr_builder *builder, hr_builder_stretch stretch, hr_error *err) {
    const hr_vector *all = hr_builder_vector(stretch.from);
    for (uint32_t done = 0; done < stretch.row_count; done += HR_CHUNK_ROWS) {
        const uint32_t count = HR_MIN(stretch.row_count - done, HR_CHUNK_ROWS);
        hr_vector slice;
        HR_TRY(
            hr_vector_slice(all, stretch.first_row + done, count, &builder->scratch, &slice, err));
        HR_TRY(hr_builder_append(builder, &slice, hr_rows_all(count), err));
        HR_TRY(hr_checkpoint(count * sizeof(hr_list_entry), err));
    }
    return HR_OK;
}

static void release_arena(void *arena) {
    hr_arena_release(arena);
}

static hr_status take_strings(hr_builder *builder, hr_builder *from, hr_error *err) {
    if (from->bytes.size_bytes == 0) {
        return HR_OK;
    }
    hr_arena *taken = HR_NEW(&builder->bytes, hr_arena, 1, err);
    if (taken == NULL) {
        return HR_NO_MEMORY;
    }
    *taken = from->bytes;
    from->bytes = hr_arena_make(taken->memory);
    return hr_arena_defer(&builder->bytes, release_arena, taken, err);
}

typedef struct {
    const hr_builder_stretch *stretches;
    uint32_t *starts; // Where each goes, among the new rows.
    char *data;
    size_t width;
} splice;

static hr_status copy_stretch(void *context, size_t index, hr_error *err) {
    (void)err;
    const splice *job = context;
    const hr_builder_stretch *stretch = &job->stretches[index];
    if (stretch->row_count > 0) {
        memcpy(job->data + job->starts[index] * job->width,
               stretch->from->root.data.data + stretch->first_row * job->width,
               stretch->row_count * job->width);
    }
    return HR_OK;
}

static hr_status splice_flat(hr_builder *builder, splice job, size_t count, hr_workers *workers,
                             hr_error *err) {
    column *target = &builder->root;
    uint32_t row_count = 0;
    for (size_t i = 0; i < count; i++) {
        HR_TRY(hr_check_growth(row_count, job.stretches[i].row_count, err));
        HR_TRY(take_strings(builder, job.stretches[i].from, err));
        job.starts[i] = row_count;
        row_count += job.stretches[i].row_count;
        target->has_nulls |= job.stretches[i].from->root.has_nulls;
    }
    if (row_count == 0) {
        return HR_OK;
    }
    void *data = NULL;
    HR_TRY(grow(target, row_count, target->has_nulls, &data, err));
    job.data = data;
    // Neighbouring stretches may share a byte of the bitmap, so that is left to this thread.
    uint8_t *bits = (uint8_t *)target->validity.data;
    if (target->validity.size > 0) {
        hr_bits_fill(bits, builder->view.length, row_count, true);
    }
    for (size_t i = 0; i < count; i++) {
        const column *from = &job.stretches[i].from->root;
        if (from->has_nulls) {
            hr_bits_copy(bits, builder->view.length + job.starts[i],
                         (const uint8_t *)from->validity.data, job.stretches[i].first_row,
                         job.stretches[i].row_count);
        }
    }
    builder->view.length += row_count;
    return hr_workers_for_each(workers, count, copy_stretch, &job, err);
}

hr_status hr_builder_splice(hr_builder *builder, const hr_builder_stretch *stretches, size_t count,
                            hr_workers *workers, hr_error *err) {
    const size_t width = hr_storage_bytes(builder->view.storage);
    if (builder->view.child_count > 0 || width == 0) {
        for (size_t i = 0; i < count; i++) {
            HR_TRY(append_stretch(builder, stretches[i], err));
        }
        return HR_OK;
    }
    const splice job = {.stretches = stretches,
                        .starts = HR_NEW(&builder->scratch, uint32_t, count, err),
                        .width = width};
    const hr_status status =
        job.starts != NULL ? splice_flat(builder, job, count, workers, err) : HR_NO_MEMORY;
    hr_arena_reset(&builder->scratch);
    return status;
}

static hr_status append_nulls(column *target, uint32_t count, hr_error *err) {
    hr_vector *view = target->view;
    void *data = NULL;
    HR_TRY(grow(target, count, true, &data, err));
    hr_bits_fill((uint8_t *)target->validity.data, view->length, count, false);
    target->has_nulls = true;
    view->length += count;
    if (data == NULL) {
        for (uint32_t i = 0; i < view->child_count; i++) {
            HR_TRY(append_nulls(&target->children[i], count, err));
        }
    } else if (view->storage == HR_STORAGE_BYTES) {
        for (uint32_t i = 0; i < count; i++) {
            ((hr_bytes *)data)[i] = (hr_bytes){.data = ""};
        }
    } else if (view->storage == HR_STORAGE_UNION && view->child_count > 0) {
        for (uint32_t i = 0; i < count; i++) {
            ((hr_union_entry *)data)[i] = (hr_union_entry){.row = view->children[0].length + i};
        }
        return append_nulls(&target->children[0], count, err);
    } else {
        memset(data, 0, count * hr_storage_bytes(view->storage));
    }
    return HR_OK;
}

hr_status hr_builder_append_nulls(hr_builder *builder, uint32_t count, hr_error *err) {
    return count == 0 ? HR_OK : append_nulls(&builder->root, count, err);
}

static void refresh(column *target) {
    static const hr_i256 nothing = {0};
    target->view->data = target->data.data == NULL ? (const void *)&nothing : target->data.data;
    target->view->validity = target->has_nulls ? (const uint8_t *)target->validity.data : NULL;
    for (uint32_t i = 0; i < target->view->child_count; i++) {
        refresh(&target->children[i]);
    }
}

const hr_vector *hr_builder_vector(hr_builder *builder) {
    refresh(&builder->root);
    return &builder->view;
}

static size_t column_size_bytes(const column *target) {
    size_t size = target->data.capacity + target->validity.capacity;
    for (uint32_t i = 0; i < target->view->child_count; i++) {
        size += column_size_bytes(&target->children[i]);
    }
    return size;
}

size_t hr_builder_size_bytes(const hr_builder *builder) {
    return sizeof *builder + builder->shape.size_bytes + builder->bytes.size_bytes +
           builder->scratch.size_bytes + column_size_bytes(&builder->root);
}

static void column_reset(column *target) {
    target->view->length = 0;
    target->has_nulls = false;
    target->data.size = target->validity.size = 0;
    target->data.failed = target->validity.failed = false;
    for (uint32_t i = 0; i < target->view->child_count; i++) {
        column_reset(&target->children[i]);
    }
}

void hr_builder_reset(hr_builder *builder) {
    column_reset(&builder->root);
    hr_arena_reset(&builder->bytes);
}
