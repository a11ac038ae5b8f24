#include "format/arrow/footprint.h"

#include "format/arrow/deferred.h"
#include "ipc/codec.h"
#include "ipc/decode.h"

#define NODE_BYTES 400 // What it takes to keep track of one array.
// Compressed strings are guessed to grow by the first ratio. The true one is read if, by the
// second, they could pass 1/16 of the budget, which a scan has to spare.
#define TEXT_RATIO_USUAL 6
#define TEXT_RATIO_FEARED 4096
#define HARMLESS_SHARE 16
// If all of a stretch's bytes lie in one unit after all, that takes half of what scans may hold.
#define STRETCH_SHARE 8

typedef struct {
    size_t count;
    hr_stretch items[]; // In order of batch and row. Batches that are one stretch are left out.
} stretch_list;

// Each member is set once.
struct hr_column_sizes {
    _Atomic double text_ratio; // Or 0.
    const stretch_list *_Atomic stretches;
};

typedef struct {
    const hr_ipc_batch *batch;
    double text_ratio;
    double bytes;
    hr_ipc_range largest_text;
} tally;

static void add_text(tally *sum, const hr_type *type, hr_ipc_cursor start) {
    const hr_ipc_batch *batch = sum->batch;
    const uint32_t first = hr_ipc_batch_locate(batch, start).buffer + 2;
    const uint32_t count =
        type->layout == HR_LAYOUT_VIEW ? hr_ipc_batch_variadic(batch, start.view) : 1;
    for (uint32_t i = 0; i < count; i++) {
        const hr_ipc_range text = hr_ipc_batch_buffer(batch, first + i);
        sum->bytes += (double)text.size_bytes * sum->text_ratio;
        if (text.size_bytes > sum->largest_text.size_bytes) {
            sum->largest_text = text;
        }
    }
}

static void add_field(tally *sum, const hr_type *type, hr_ipc_cursor start) {
    const hr_ipc_node node = hr_ipc_batch_node(sum->batch, start.node);
    const size_t file_bytes = hr_ipc_value_bytes(type);
    double row_bytes = (double)file_bytes + (node.null_count > 0 ? 0.25 : 0);
    if (type->kind != HR_TYPE_DICTIONARY && type->kind != HR_TYPE_NULL) {
        const hr_storage storage = hr_type_storage(type);
        if (hr_storage_bytes(storage) != file_bytes ||
            hr_storage_in(storage, HR_STORAGES_INDIRECT)) {
            row_bytes += (double)hr_storage_bytes(storage);
        }
    }
    sum->bytes += NODE_BYTES + (double)node.length * row_bytes;
    if ((type->kind == HR_TYPE_STRING || type->kind == HR_TYPE_BINARY) &&
        type->layout != HR_LAYOUT_FIXED) {
        add_text(sum, type, start);
    } else if (type->kind != HR_TYPE_DICTIONARY && type->field_count > 0) {
        start = hr_ipc_enter_field(start, type);
        for (uint32_t i = 0; i < type->field_count; i++) {
            add_field(sum, type->fields[i].type, start);
            start = hr_ipc_skip_field(start, type->fields[i].type);
        }
    }
}

// A struct's fields are columns of their own, so its column is only its validity.
static void add_column(tally *sum, const hr_arrow_file *file, uint32_t column) {
    const hr_type *type = file->common.columns[column].type;
    if (type->kind == HR_TYPE_STRUCT) {
        sum->bytes += NODE_BYTES + (double)sum->batch->rows / 4;
    } else {
        add_field(sum, type, file->starts[column]);
    }
}

static double known_ratio(const hr_arrow_file *file, uint32_t column) {
    const hr_column_sizes *sizes = file->sizes;
    return sizes == NULL ? 0 : sizes[column].text_ratio;
}

static const stretch_list *known_stretches(const hr_arrow_file *file, uint32_t column) {
    const hr_column_sizes *sizes = file->sizes;
    return sizes == NULL ? NULL : sizes[column].stretches;
}

double hr_footprint(const hr_arrow_file *file, const hr_ipc_batch *batch, uint32_t column) {
    const bool is_compressed = batch->codec != HR_CODEC_NONE;
    tally sum = {.batch = batch, .text_ratio = 1};
    if (is_compressed) {
        const double ratio = known_ratio(file, column);
        sum.text_ratio = ratio > 0 ? ratio : TEXT_RATIO_USUAL;
    }
    add_column(&sum, file, column);
    return is_compressed ? 1.5 * sum.bytes : sum.bytes; // Input and output are held at once.
}

hr_stretch hr_footprint_stretch(const hr_arrow_file *file, uint32_t batch, uint32_t column,
                                uint64_t row) {
    const stretch_list *list = known_stretches(file, column);
    size_t begun_count = 0;
    for (size_t high = list == NULL ? 0 : list->count; begun_count < high;) {
        const size_t middle = begun_count + (high - begun_count) / 2;
        const hr_stretch *tried = &list->items[middle];
        if (tried->batch != batch ? tried->batch < batch : tried->first_row <= row) {
            begun_count = middle + 1;
        } else {
            high = middle;
        }
    }
    if (begun_count > 0 && list->items[begun_count - 1].batch == batch) {
        return list->items[begun_count - 1];
    }
    const hr_ipc_batch *whole = &file->batches[batch];
    return (hr_stretch){batch, 0, whole->rows, hr_footprint(file, whole, column)};
}

// ---- Reading ----

typedef struct {
    const hr_arrow_file *file;
    uint32_t column;
    hr_activity *activity;
    size_t budget_bytes;
    hr_buffer stretches;
} sizer;

static sizer make_sizer(const hr_arrow_file *file, uint32_t column, hr_activity *activity) {
    hr_memory *memory = file->common.record->arena.memory;
    return (sizer){file, column, activity, hr_memory_limit(memory), hr_buffer_make(memory)};
}

// The number is only a hint here, and is checked when the rows are decoded.
static hr_status read_number(const sizer *self, uint64_t offset, size_t size_bytes, int64_t *out,
                             hr_error *err) {
    *out = 0;
    return hr_io_file_read(self->file->common.io, offset, size_bytes, out, self->activity, err);
}

// Keeps a `ratio` above 0, or else the sizer's stretches, unless another scan has done so first.
static hr_status remember(const sizer *self, double ratio, hr_error *err) {
    hr_arrow_file *file = (hr_arrow_file *)self->file;
    hr_file_record *record = file->common.record;
    pthread_mutex_lock(&record->arena_lock);
    if (file->sizes == NULL) {
        file->sizes = HR_NEW(&record->arena, hr_column_sizes, file->common.column_count, err);
    }
    hr_column_sizes *sizes = file->sizes;
    bool is_kept = sizes != NULL;
    if (is_kept && ratio > 0 && sizes[self->column].text_ratio == 0) {
        sizes[self->column].text_ratio = ratio;
    } else if (is_kept && ratio == 0 && sizes[self->column].stretches == NULL) {
        stretch_list *list =
            hr_arena_alloc(&record->arena, sizeof *list + self->stretches.size, err);
        is_kept = list != NULL;
        if (is_kept) {
            list->count = self->stretches.size / sizeof *list->items;
            memcpy(list->items, self->stretches.data, self->stretches.size);
            sizes[self->column].stretches = list;
        }
    }
    pthread_mutex_unlock(&record->arena_lock);
    return is_kept ? HR_OK : HR_NO_MEMORY;
}

static hr_status read_ratio(const hr_arrow_file *file, uint32_t column, hr_activity *activity,
                            hr_error *err) {
    if (!file->has_compression || known_ratio(file, column) > 0) {
        return HR_OK;
    }
    tally sum = {0};
    for (uint32_t i = 0; i < file->batch_count; i++) {
        sum.batch = hr_deferred_guess(file, i).model;
        if (sum.batch->codec != HR_CODEC_NONE) {
            add_column(&sum, file, column);
        }
    }
    sizer self = make_sizer(file, column, activity);
    const hr_ipc_range text = sum.largest_text;
    if (text.size_bytes <=
        HR_MAX(self.budget_bytes / HARMLESS_SHARE / TEXT_RATIO_FEARED, HR_CODEC_PREFIX_BYTES)) {
        return HR_OK;
    }
    int64_t claimed = 0;
    HR_TRY(read_number(&self, text.offset, HR_CODEC_PREFIX_BYTES, &claimed, err));
    return remember(&self, HR_MAX((double)claimed / (double)text.size_bytes, 1), err);
}

// Whether the column's offsets can be read without the rest, to see where its bulk lies.
static bool has_offsets(const hr_type *type, const hr_ipc_batch *batch) {
    const bool varies = type->kind == HR_TYPE_STRING || type->kind == HR_TYPE_BINARY ||
                        type->kind == HR_TYPE_LIST || type->kind == HR_TYPE_MAP;
    return varies && batch->codec == HR_CODEC_NONE &&
           (type->layout == HR_LAYOUT_DEFAULT || type->layout == HR_LAYOUT_LARGE);
}

// About how much of the column's footprint lies before `row`.
static hr_status measure_before(sizer *self, const hr_ipc_batch *batch, uint64_t row, double *out,
                                hr_error *err) {
    const hr_type *type = self->file->common.columns[self->column].type;
    const hr_ipc_cursor start = self->file->starts[self->column];
    const uint32_t first_buffer = hr_ipc_batch_locate(batch, start).buffer;
    const hr_ipc_range offsets = hr_ipc_batch_buffer(batch, first_buffer + 1);
    const uint32_t width = hr_ipc_value_bytes(type);
    const uint64_t total = type->field_count > 0
                               ? hr_ipc_batch_node(batch, start.node + 1).length
                               : hr_ipc_batch_buffer(batch, first_buffer + 2).size_bytes;
    int64_t offset = 0;
    if (row < offsets.size_bytes / width) {
        HR_TRY(read_number(self, offsets.offset + row * width, width, &offset, err));
    }
    // Each row has a fixed part too, which is all there is to a column of empty strings.
    const double bytes = hr_footprint(self->file, batch, self->column);
    const double fixed_bytes =
        (double)batch->rows * (double)(width + hr_storage_bytes(hr_type_storage(type)));
    *out = fixed_bytes * (double)row / (double)batch->rows +
           (bytes - fixed_bytes) * (double)offset / (double)HR_MAX(total, 1);
    return HR_OK;
}

// Halves `whole`, which has `before` bytes ahead of it, until each part is small enough.
static hr_status add_stretches(sizer *self, hr_stretch whole, double before, hr_error *err) {
    if (whole.bytes * STRETCH_SHARE <= (double)self->budget_bytes || whole.row_count == 1) {
        hr_buffer_append(&self->stretches, &whole, sizeof whole);
        return hr_buffer_check(&self->stretches, err);
    }
    // Cuts at powers of two lie on the grids of the other columns.
    const uint64_t half = UINT64_C(1) << (63 - __builtin_clzll(whole.row_count - 1));
    double bytes = 0;
    HR_TRY(measure_before(self, &self->file->batches[whole.batch], whole.first_row + half, &bytes,
                          err));
    bytes = HR_MIN(HR_MAX(bytes - before, 0), whole.bytes);
    HR_TRY(
        add_stretches(self, (hr_stretch){whole.batch, whole.first_row, half, bytes}, before, err));
    const hr_stretch rest = {whole.batch, whole.first_row + half, whole.row_count - half,
                             whole.bytes - bytes};
    return add_stretches(self, rest, before + bytes, err);
}

static hr_status read_stretches(sizer *self, hr_error *err) {
    const hr_arrow_file *file = self->file;
    for (uint32_t i = 0; i < file->common.group_count; i++) {
        const hr_row_group *group = &file->common.groups[i];
        const hr_ipc_batch *batch = &file->batches[group->first_batch];
        if (group->batch_count > 1 || group->is_guessed ||
            !has_offsets(file->common.columns[self->column].type, batch)) {
            continue;
        }
        const double bytes = hr_footprint(file, batch, self->column);
        if (bytes * STRETCH_SHARE > (double)self->budget_bytes) {
            HR_TRY(add_stretches(self, (hr_stretch){group->first_batch, 0, batch->rows, bytes}, 0,
                                 err));
        }
    }
    return self->stretches.size == 0 ? HR_OK : remember(self, 0, err);
}

hr_status hr_footprint_prepare(const hr_file *common, uint32_t column, const bool *is_needed,
                               hr_activity *activity, hr_error *err) {
    (void)is_needed; // What is learned is kept for the whole file.
    const hr_arrow_file *file = hr_arrow_file_of(common);
    HR_TRY(read_ratio(file, column, activity, err));
    if (known_stretches(file, column) != NULL) {
        return HR_OK;
    }
    sizer self = make_sizer(file, column, activity);
    const hr_status status = read_stretches(&self, err);
    hr_buffer_release(&self.stretches);
    return status;
}
