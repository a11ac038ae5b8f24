#include "exec/join/table.h"

#include <stdlib.h>

#define PART_COLUMNS 1
#define PART_FIRST_INDEX 2
#define SHARED_COPY_ROWS_MIN 32768 // Fewer are copied sooner than help could come.

struct hr_join_source_run {
    hr_join_run run;
    hr_join_stage *stage;
};

static uint32_t index_count(const hr_join_layout *layout) {
    return layout->has_many_lists ? HR_INDEX_COUNT : 1;
}

// The columns exist twice while they are put together, and the indexes come after that.
size_t hr_join_table_cost_bytes(const hr_join_layout *layout, size_t staged_bytes,
                                uint64_t row_count) {
    const size_t index_bytes = row_count * (HR_JOIN_INDEX_ROW_BYTES * (size_t)index_count(layout) +
                                            hr_join_search_row_bytes(layout->plan));
    return staged_bytes + HR_MAX(staged_bytes, index_bytes);
}

static int compare_runs(const void *a, const void *b) {
    const hr_join_run *left = a;
    const hr_join_run *right = b;
    return (left->morsel > right->morsel) - (left->morsel < right->morsel);
}

static hr_status order_runs(hr_join_table *table, hr_error *err) {
    hr_join_stage *const end = table->stages + table->layout->context->lane_count;
    size_t count = 0;
    for (const hr_join_stage *stage = table->stages; stage < end; stage++) {
        count += stage->runs.size / sizeof(hr_join_run);
        table->row_count += stage->row_count;
    }
    table->runs = HR_NEW(&table->arena, hr_join_source_run, count, err);
    if (table->runs == NULL) {
        return HR_NO_MEMORY;
    }
    for (hr_join_stage *stage = table->stages; stage < end; stage++) {
        const hr_join_run *runs = (const hr_join_run *)stage->runs.data;
        for (size_t i = 0; i < stage->runs.size / sizeof *runs; i++) {
            table->runs[table->run_count++] = (hr_join_source_run){runs[i], stage};
        }
    }
    qsort(table->runs, count, sizeof *table->runs, compare_runs);
    return HR_OK;
}

static hr_status prepare(hr_join_table *table, hr_error *err) {
    const hr_join_layout *layout = table->layout;
    table->keys = HR_NEW(&table->arena, hr_vector, layout->plan->key_count, err);
    table->columns =
        HR_NEW(&table->arena, hr_join_column, layout->sides[HR_SIDE_BUILD].column_count, err);
    if (table->keys == NULL || table->columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(order_runs(table, err));
    if (layout->marks_build) {
        table->marks = hr_arena_array(&table->arena, (size_t)table->row_count + 1, 1, err);
        return table->marks != NULL ? HR_OK : HR_NO_MEMORY;
    }
    return HR_OK;
}

hr_status hr_join_table_open(const hr_join_layout *layout, hr_join_stage *stages, bool encodes,
                             hr_join_table **out, hr_error *err) {
    hr_arena arena = hr_arena_make(layout->context->memory);
    hr_join_table *table = HR_NEW(&arena, hr_join_table, 1, err);
    if (table == NULL) {
        return HR_NO_MEMORY;
    }
    *table =
        (hr_join_table){.arena = arena, .layout = layout, .encodes = encodes, .stages = stages};
    const hr_status status = prepare(table, err);
    if (status != HR_OK) {
        hr_join_table_close(table);
        return status;
    }
    *out = table;
    return HR_OK;
}

void hr_join_table_close(hr_join_table *table) {
    if (table == NULL) {
        return;
    }
    hr_join_search_close(table->search);
    for (uint32_t i = 0; i < HR_INDEX_COUNT; i++) {
        hr_join_index_close(table->indexes[i]);
    }
    const uint32_t column_count = table->layout->sides[HR_SIDE_BUILD].column_count;
    for (uint32_t i = 0; table->columns != NULL && i < column_count; i++) {
        hr_join_column_release(&table->columns[i]);
    }
    hr_arena_release(&table->arena);
}

static hr_workers *helpers_of(const hr_join_table *table) {
    return table->row_count >= SHARED_COPY_ROWS_MIN ? table->layout->context->store->workers : NULL;
}

static hr_status append_runs(hr_join_table *table, uint32_t column, hr_arena *scratch,
                             hr_error *err) {
    hr_builder_stretch *stretches = HR_NEW(scratch, hr_builder_stretch, table->run_count, err);
    if (stretches == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; i < table->run_count; i++) {
        const hr_join_source_run *from = &table->runs[i];
        stretches[i] = (hr_builder_stretch){from->stage->builders[column], from->run.first_row,
                                            from->run.row_count};
    }
    return hr_builder_splice(table->columns[column].builder, stretches, table->run_count,
                             helpers_of(table), err);
}

static hr_status build_column(hr_join_table *table, uint32_t number, hr_error *err) {
    const hr_join_layout *layout = table->layout;
    const hr_join_side *side = &layout->sides[HR_SIDE_BUILD];
    hr_join_column *column = &table->columns[number];
    HR_TRY(hr_join_column_open(column, table->arena.memory, side->types[number], err));
    hr_arena scratch = hr_arena_make(table->arena.memory);
    const hr_status status = append_runs(table, number, &scratch, err);
    hr_arena_release(&scratch);
    HR_TRY(status);
    for (uint32_t i = 0; i < layout->context->lane_count; i++) {
        if (table->stages[i].builders != NULL) {
            hr_builder_close(table->stages[i].builders[number]);
            table->stages[i].builders[number] = NULL;
        }
    }
    hr_join_column_seal(column);
    bool is_key = false;
    for (uint32_t i = 0; i < layout->plan->key_count; i++) {
        if (side->key_columns[i] == number) {
            table->keys[i] = column->plain;
            is_key = true;
        }
    }
    const uint32_t place = layout->sides[HR_SIDE_PROBE].input_count + number;
    const bool is_read =
        number < side->input_count && (layout->in_output[place] || layout->in_condition[place]);
    return table->encodes && is_read && table->row_count > 1
               ? hr_join_column_encode(column, is_key, helpers_of(table), err)
               : HR_OK;
}

static hr_status open_index(hr_join_table *table, hr_join_index_id id, hr_error *err) {
    const uint32_t key_count = table->layout->plan->key_count - (id != HR_INDEX_KEYS);
    const hr_join_index_spec spec = {
        .keys = table->keys,
        .nulls_match = table->layout->nulls_match,
        .key_count = key_count,
        .row_count = table->row_count,
        .only_nulls_of = id == HR_INDEX_LIST_NULLS ? &table->keys[key_count] : NULL,
        .workers = table->layout->context->store->workers,
    };
    return hr_join_index_open(table->arena.memory, &spec, &table->indexes[id], err);
}

hr_status hr_join_table_begin_step(hr_join_table *table, uint32_t *task_count, hr_error *err) {
    const hr_join_layout *layout = table->layout;
    *task_count = 0;
    if (table->part < PART_COLUMNS) {
        table->part = PART_COLUMNS;
        *task_count = layout->sides[HR_SIDE_BUILD].column_count;
    }
    if (table->part == PART_COLUMNS && *task_count == 0) {
        for (uint32_t i = 0; i < layout->context->lane_count; i++) {
            hr_join_stage_release(&table->stages[i]);
        }
        table->part = PART_FIRST_INDEX;
    }
    while (*task_count == 0 && table->part < PART_FIRST_INDEX + index_count(layout)) {
        const hr_join_index_id id = (hr_join_index_id)(table->part - PART_FIRST_INDEX);
        if (table->indexes[id] == NULL) {
            HR_TRY(open_index(table, id, err));
        }
        HR_TRY(hr_join_index_begin_step(table->indexes[id], task_count, err));
        table->part += *task_count == 0;
    }
    if (*task_count == 0 && table->search == NULL) {
        HR_TRY(hr_join_search_open(layout, table->columns, table->row_count,
                                   hr_join_index_links(table->indexes[HR_INDEX_KEYS]),
                                   &table->search, err));
    }
    return table->search != NULL ? hr_join_search_begin_step(table->search, task_count, err)
                                 : HR_OK;
}

hr_status hr_join_table_run_task(hr_join_table *table, uint32_t task, hr_error *err) {
    if (table->part == PART_COLUMNS) {
        return build_column(table, task, err);
    }
    if (table->search != NULL) {
        return hr_join_search_run_task(table->search, task, err);
    }
    hr_join_index_run_task(table->indexes[table->part - PART_FIRST_INDEX], task);
    return HR_OK;
}
