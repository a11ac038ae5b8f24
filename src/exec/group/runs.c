#include "exec/group/runs.h"

#define WORD_BYTES 8
#define PREFETCH_GROUPS 16
#define PREFETCH_BYTES 2048
// Pieces are small and far apart, so many must be read at once.
#define READ_AHEAD_BYTES (2 * HR_MIB)

struct hr_group_run {
    hr_group_run *next;
    char *data; // NULL if spilled.
    size_t data_bytes;
    hr_spill_extent extent;
    hr_spill_extent pieces[HR_PARTITION_COUNT]; // Within `data`, or within `extent`.
};

static uint32_t partition_of(const hr_group_layout *layout, const char *group, uint32_t level) {
    return hr_partition_of(hr_key_hash(group, layout->compared_words), level);
}

static hr_blob *blob_at(const hr_group_layout *layout, char *group, uint32_t index) {
    return (hr_blob *)(group + layout->blob_offsets[index]);
}

static size_t packed_bytes(const hr_group_layout *layout, char *group) {
    size_t size = layout->group_bytes + hr_packed_texts_bytes(layout, group);
    for (uint32_t i = 0; i < layout->blob_count; i++) {
        size += hr_align_up(blob_at(layout, group, i)->size, WORD_BYTES);
    }
    return size;
}

static char *pack(const hr_group_layout *layout, char *group, char *at) {
    at = hr_pack_texts(layout, memcpy(at, group, layout->group_bytes));
    for (uint32_t i = 0; i < layout->blob_count; i++) {
        const hr_blob *blob = blob_at(layout, group, i);
        at = blob->size > 0 ? hr_put_padded(at, blob->data, blob->size) : at;
    }
    return at;
}

// Points a packed group at the bytes that follow it, and returns their end.
static HR_ALWAYS_INLINE char *unpack(const hr_group_layout *layout, char *group) {
    char *at = group + layout->group_bytes;
    for (uint32_t i = 0; i < layout->text_count; i++) {
        const size_t size = hr_long_text_size(&layout->texts[i], group);
        const char **text = hr_long_text_pointer(&layout->texts[i], group);
        if (size > 0 && *text != at) { // A needless store would have the line written back.
            *text = at;
        }
        at += hr_align_up(size, WORD_BYTES);
    }
    for (uint32_t i = 0; i < layout->blob_count; i++) {
        hr_blob *blob = blob_at(layout, group, i);
        *blob = (hr_blob){at, blob->size, blob->size};
        at += hr_align_up(blob->size, WORD_BYTES);
    }
    return at;
}

static hr_status fill_run(hr_group_run *run, const hr_group_table *table, uint32_t level,
                          hr_error *err) {
    const hr_group_layout *layout = table->layout;
    for (size_t i = 0; i < table->count; i++) {
        char *group = table->groups[i];
        __builtin_prefetch(table->groups[HR_MIN(i + PREFETCH_GROUPS, table->count - 1)]);
        run->pieces[partition_of(layout, group, level)].size_bytes += packed_bytes(layout, group);
    }
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        run->pieces[partition].offset = run->data_bytes;
        run->data_bytes += run->pieces[partition].size_bytes;
    }
    run->data = hr_alloc(table->heap.memory, run->data_bytes, err);
    if (run->data == NULL) {
        return HR_NO_MEMORY;
    }
    char *ends[HR_PARTITION_COUNT];
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        ends[partition] = run->data + run->pieces[partition].offset;
    }
    for (size_t i = 0; i < table->count; i++) {
        char **end = &ends[partition_of(layout, table->groups[i], level)];
        __builtin_prefetch(*end + HR_SCATTER_PREFETCH_BYTES, 1);
        *end = pack(layout, table->groups[i], *end);
    }
    return HR_OK;
}

// Closes the gaps between the pieces first.
static hr_status spill_run(hr_overflow *overflow, hr_group_run *run, hr_error *err) {
    size_t size_bytes = 0;
    for (hr_spill_extent *piece = run->pieces; piece < run->pieces + HR_PARTITION_COUNT; piece++) {
        if (piece->offset != size_bytes) {
            memmove(run->data + size_bytes, run->data + piece->offset, piece->size_bytes);
            piece->offset = size_bytes;
        }
        size_bytes += piece->size_bytes;
    }
    return hr_spill_write(overflow->spill, run->data, size_bytes, &run->extent, err);
}

// Takes the run's data, even on failure.
static hr_status publish(hr_group_runs *runs, hr_group_run filled, hr_error *err) {
    hr_overflow *overflow = runs->overflow;
    hr_memory *memory = overflow->context->memory;
    hr_group_run *run = hr_alloc(memory, sizeof *run, err);
    hr_status status = run != NULL ? HR_OK : HR_NO_MEMORY;
    if (run == NULL || !hr_overflow_admit(overflow, filled.data_bytes)) {
        status = run != NULL ? spill_run(overflow, &filled, err) : status;
        hr_free(memory, filled.data, filled.data_bytes);
        filled.data = NULL;
    }
    if (run == NULL || status != HR_OK) {
        hr_free(memory, run, run != NULL ? sizeof *run : 0);
        return status;
    }
    *run = filled;
    runs->resident_count += run->data != NULL;
    hr_group_run *first = runs->first;
    do {
        run->next = first;
    } while (!atomic_compare_exchange_weak(&runs->first, &first, run));
    return HR_OK;
}

static bool must_shed(const hr_group_runs *runs) {
    const hr_overflow *overflow = runs->overflow;
    return runs->resident_count > 0 &&
           overflow->resident_bytes >
               hr_grant_scale(overflow->context->memory, overflow->resident_bytes_max);
}

static hr_status shed_runs(hr_group_runs *runs, hr_error *err) {
    hr_overflow *overflow = runs->overflow;
    for (hr_group_run *run = runs->first; run != NULL && must_shed(runs); run = run->next) {
        if (run->data != NULL) {
            HR_TRY(hr_activity_check(overflow->context->activity, err));
            HR_TRY(spill_run(overflow, run, err));
            hr_free(overflow->context->memory, run->data, run->data_bytes);
            run->data = NULL;
            overflow->resident_bytes -= run->data_bytes;
            runs->resident_count--;
        }
    }
    return HR_OK;
}

hr_status hr_group_runs_shed(hr_group_runs *runs, hr_error *err) {
    if (!must_shed(runs) || atomic_exchange(&runs->is_shedding, true)) {
        return HR_OK;
    }
    const hr_status status = shed_runs(runs, err);
    runs->is_shedding = false;
    return status;
}

hr_status hr_group_runs_add(hr_group_runs *runs, const hr_group_table *table, hr_error *err) {
    hr_group_run run = {0};
    HR_TRY(fill_run(&run, table, runs->level, err));
    return publish(runs, run, err);
}

hr_status hr_group_runs_take(hr_group_runs *runs, hr_group_scatter *scatter, hr_error *err) {
    hr_group_run run = {.data = scatter->block,
                        .data_bytes = scatter->room_bytes * HR_PARTITION_COUNT};
    const size_t used_bytes = hr_scatter_used_bytes(scatter);
    for (uint32_t partition = 0; partition < HR_PARTITION_COUNT; partition++) {
        const char *room = hr_scatter_room(scatter, partition);
        run.pieces[partition] =
            (hr_spill_extent){(size_t)(room - run.data), (size_t)(scatter->next[partition] - room)};
    }
    scatter->block = NULL;
    if (used_bytes == 0) {
        hr_free(runs->overflow->context->memory, run.data, run.data_bytes);
        return HR_OK;
    }
    return publish(runs, run, err);
}

bool hr_group_runs_have(const hr_group_runs *runs, uint32_t partition) {
    for (const hr_group_run *run = runs->first; run != NULL; run = run->next) {
        if (run->pieces[partition].size_bytes > 0) {
            return true;
        }
    }
    return false;
}

size_t hr_group_runs_resident_bytes(const hr_group_runs *runs, uint32_t partition) {
    size_t size_bytes = 0;
    for (const hr_group_run *run = runs->first; run != NULL; run = run->next) {
        if (run->data == NULL) {
            return 0;
        }
        size_bytes += run->pieces[partition].size_bytes;
    }
    return size_bytes;
}

uint64_t hr_group_runs_bytes(const hr_group_runs *runs) {
    uint64_t size_bytes = 0;
    for (const hr_group_run *run = runs->first; run != NULL; run = run->next) {
        size_bytes += run->data_bytes;
    }
    return size_bytes;
}

void hr_group_runs_release(hr_group_runs *runs) {
    for (hr_group_run *run = runs->first; run != NULL;) {
        hr_overflow *overflow = runs->overflow;
        hr_group_run *next = run->next;
        if (run->data != NULL) {
            atomic_fetch_sub(&overflow->resident_bytes, run->data_bytes);
            hr_free(overflow->context->memory, run->data, run->data_bytes);
        } else {
            hr_spill_discard(overflow->spill, run->extent);
        }
        hr_free(overflow->context->memory, run, sizeof *run);
        run = next;
    }
    runs->first = NULL;
    runs->resident_count = 0;
}

hr_partition_reader hr_partition_reader_make(const hr_group_runs *runs,
                                             const hr_group_layout *layout, uint32_t partition) {
    return (hr_partition_reader){.runs = runs,
                                 .layout = layout,
                                 .partition = partition,
                                 .next_run = runs->first,
                                 .next_to_ask = runs->first,
                                 .loaded = hr_buffer_make(runs->overflow->context->memory)};
}

static hr_spill_extent piece_of(const hr_group_run *run, uint32_t partition) {
    return (hr_spill_extent){run->extent.offset + run->pieces[partition].offset,
                             run->pieces[partition].size_bytes};
}

static void read_ahead(hr_partition_reader *reader) {
    const hr_group_run *run = reader->next_to_ask;
    for (; run != NULL && reader->asked_bytes < READ_AHEAD_BYTES; run = run->next) {
        if (run->data == NULL) {
            const hr_spill_extent piece = piece_of(run, reader->partition);
            hr_spill_prefetch(reader->runs->overflow->spill, piece);
            reader->asked_bytes += piece.size_bytes;
        }
    }
    reader->next_to_ask = run;
}

static hr_status load_piece(hr_partition_reader *reader, hr_error *err) {
    hr_spill *spill = reader->runs->overflow->spill;
    const hr_group_run *run = reader->next_run;
    const hr_spill_extent piece = piece_of(run, reader->partition);
    read_ahead(reader);
    reader->next_run = run->next;
    if (piece.size_bytes == 0) {
        return HR_OK;
    }
    char *data = NULL;
    reader->is_resident = run->data != NULL;
    if (reader->is_resident) {
        data = run->data + run->pieces[reader->partition].offset;
    } else {
        reader->asked_bytes -= piece.size_bytes;
        data = hr_buffer_reserve(&reader->loaded, piece.size_bytes);
        HR_TRY(hr_buffer_check(&reader->loaded, err));
        HR_TRY(hr_spill_read(spill, piece, data, err));
    }
    reader->at = data;
    reader->end = data + piece.size_bytes;
    return HR_OK;
}

hr_status hr_partition_read(hr_partition_reader *reader, char **groups, uint32_t capacity,
                            uint32_t *count, hr_error *err) {
    while (reader->at == reader->end && reader->next_run != NULL) {
        HR_TRY(load_piece(reader, err));
    }
    uint32_t taken = 0;
    char *at = reader->at;
    const hr_group_layout layout = *reader->layout; // A copy that stores to groups cannot change.
    const char *end = reader->end;
    if (layout.text_count + layout.blob_count == 0) {
        for (; taken < capacity && at != end; at += layout.group_bytes) {
            __builtin_prefetch(at + PREFETCH_BYTES);
            groups[taken++] = at;
        }
    }
    for (; taken < capacity && at != end; at = unpack(&layout, at)) {
        __builtin_prefetch(at + PREFETCH_BYTES);
        __builtin_prefetch(at + PREFETCH_BYTES + 64);
        groups[taken++] = at;
    }
    reader->at = at;
    *count = taken;
    return HR_OK;
}

void hr_partition_reader_release(hr_partition_reader *reader) {
    hr_buffer_release(&reader->loaded);
}
