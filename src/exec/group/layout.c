#include "exec/group/layout.h"

#include "aggregate/partial.h"

#define WORD_BYTES 8

static bool has_intervals(const hr_type *type) {
    bool found = type->kind == HR_TYPE_INTERVAL;
    for (uint32_t i = 0; !found && i < type->field_count; i++) {
        found = has_intervals(type->fields[i].type);
    }
    return found;
}

static void lay_out_key(const hr_expr *const *keys, hr_key_column *columns, hr_key_column *texts,
                        hr_group_layout *layout) {
    uint32_t offset = 0;
    bool has_null_bits = false;
    for (uint32_t i = 0; i < layout->column_count; i++) {
        const hr_type *type = keys[i]->type;
        columns[i] = (hr_key_column){.storage = hr_type_storage(type), .offset = offset};
        if (hr_type_is_nested(type)) {
            columns[i].storage = HR_STORAGE_BYTES;
            columns[i].nested = type;
            columns[i].carries_spelling = has_intervals(type);
            layout->has_nested = true;
        }
        offset += (uint32_t)hr_storage_bytes(columns[i].storage);
        has_null_bits |= layout->may_be_null && columns[i].storage != HR_STORAGE_BYTES;
    }
    layout->nulls_offset = offset;
    offset += has_null_bits ? (uint32_t)hr_bits_size(layout->column_count) : 0;
    offset = (uint32_t)hr_align_up(HR_MAX(offset, 1), WORD_BYTES);
    layout->compared_words = offset / WORD_BYTES;
    for (uint32_t i = 0; i < layout->column_count; i++) {
        columns[i].carried_offset = offset;
        if (columns[i].storage == HR_STORAGE_INTERVAL) {
            offset += sizeof(hr_interval);
        } else if (columns[i].storage == HR_STORAGE_BYTES) {
            offset += sizeof(const char *);
            texts[layout->text_count++] = columns[i];
        }
    }
    layout->key_bytes = offset;
}

hr_status hr_group_layout_make(const hr_expr *const *keys, uint32_t key_count, bool may_be_null,
                               const hr_aggregate *aggregates, uint32_t aggregate_count,
                               hr_arena *arena, hr_group_layout *out, hr_error *err) {
    hr_key_column *columns = HR_NEW(arena, hr_key_column, key_count, err);
    hr_key_column *texts = HR_NEW(arena, hr_key_column, key_count, err);
    uint32_t *state_offsets = HR_NEW(arena, uint32_t, aggregate_count, err);
    bool *borrows_state = HR_NEW(arena, bool, aggregate_count, err);
    uint32_t blob_count = 0;
    for (uint32_t i = 0; i < aggregate_count; i++) {
        blob_count += aggregates[i].function->blob_count;
    }
    uint32_t *blob_offsets = HR_NEW(arena, uint32_t, blob_count, err);
    if (columns == NULL || texts == NULL || state_offsets == NULL || borrows_state == NULL ||
        blob_offsets == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_group_layout){
        .columns = columns,
        .column_count = key_count,
        .texts = texts,
        .may_be_null = may_be_null,
        .aggregates = aggregates,
        .state_offsets = state_offsets,
        .borrows_state = borrows_state,
        .aggregate_count = aggregate_count,
        .blob_offsets = blob_offsets,
    };
    lay_out_key(keys, columns, texts, out);
    out->group_bytes = out->key_bytes;
    for (uint32_t i = 0; i < aggregate_count; i++) {
        const uint32_t keeper = hr_aggregate_find_keeper(aggregates, i);
        borrows_state[i] = keeper < i;
        state_offsets[i] = keeper < i ? state_offsets[keeper] : out->group_bytes;
        if (borrows_state[i]) {
            continue;
        }
        out->collector_count += aggregates[i].function->collects;
        for (uint32_t blob = 0; blob < aggregates[i].function->blob_count; blob++) {
            blob_offsets[out->blob_count++] = out->group_bytes + blob * (uint32_t)sizeof(hr_blob);
        }
        out->group_bytes += (uint32_t)hr_align_up(aggregates[i].function->state_bytes, WORD_BYTES);
    }
    return HR_OK;
}
