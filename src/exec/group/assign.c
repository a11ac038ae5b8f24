#include "exec/group/assign.h"

#include "exec/group/index.h"
#include "exec/group/key.h"
#include "exec/group/shape.h"
#include "kernel/kernel.h"
#include "vector/gather.h"

#define PAUSE_CHUNKS 32
#define RUN_ROWS_MIN 4
// Shorter runs still save lookups, if at most so many rows in a hundred start one.
#define SHORT_RUN_PERCENT_MAX 60
// The kernels for coded rows visit every row of a chunk, even those that the filter dropped. So
// they are used only if at least one row in so many passed.
#define CODED_SPARSENESS_MAX 3
#define SOLE_CODE_SPARSENESS_MAX 12
#define EMPTY_SAMPLE_ROWS 32
#define NO_ROW UINT32_MAX

typedef struct {
    hr_group_table *table;
    const hr_vector *keys;
    hr_rows rows;
    hr_arena *scratch;
    hr_error *err;
} assignment;

static hr_status look_up_by_hash(const assignment *job, hr_rows rows, char ***groups) {
    const hr_group_layout *layout = job->table->layout;
    char *keys = hr_arena_alloc(job->scratch, (size_t)rows.count * layout->key_bytes, job->err);
    char **wanted = hr_arena_alloc(job->scratch, 2 * sizeof *wanted * rows.count, job->err);
    if (keys == NULL || wanted == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_keys_encode(layout, job->keys, rows, job->scratch, keys, job->err));
    const size_t key_bytes = layout->key_bytes;
    for (uint32_t i = 0; i < rows.count; i++, keys += key_bytes) {
        wanted[i] = keys;
    }
    *groups = wanted + rows.count;
    return hr_group_table_find(job->table, wanted, rows.count, *groups, job->err);
}

static hr_status look_up_by_index(const assignment *job, hr_rows rows, char ***groups) {
    char **found = hr_arena_alloc(job->scratch, rows.count * sizeof *found, job->err);
    if (found == NULL) {
        return HR_NO_MEMORY;
    }
    *groups = found;
    uint8_t missed[HR_CHUNK_ROWS];
    uint32_t places[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    hr_group_index_find(job->table, job->keys, rows, found, missed);
    const uint32_t count = hr_flags_to_index(missed, rows.count, places);
    job->table->lookup_count += rows.count - count;
    if (count == 0) {
        return HR_OK;
    }
    uint32_t missed_rows[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        missed_rows[i] = hr_rows_at(rows, places[i]);
    }
    char **hashed = NULL;
    HR_TRY(look_up_by_hash(job, (hr_rows){missed_rows, count}, &hashed));
    hr_group_index_learn(job->table, job->keys, (hr_rows){missed_rows, count}, hashed);
    for (uint32_t i = 0; i < count; i++) {
        found[places[i]] = hashed[i];
    }
    return HR_OK;
}

// A column of optional texts is mostly empty ones, and one of those can stand for all. Sets
// places[i] to where the group of position i will be among the rows that it returns.
static hr_rows fold_empty_texts(const hr_bytes *texts, hr_rows rows, uint32_t *kept,
                                uint16_t *places) {
    uint32_t count = 1;
    uint32_t empty_row = hr_rows_at(rows, 0);
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t row = hr_rows_at(rows, i);
        const uint32_t is_filled = texts[row].size > 0;
        kept[count] = row;
        places[i] = (uint16_t)(count & (0 - is_filled));
        empty_row = is_filled ? empty_row : row;
        count += is_filled;
    }
    kept[0] = empty_row;
    return (hr_rows){kept, count};
}

static bool has_many_empty_texts(const assignment *job, hr_rows rows) {
    const hr_vector *key = job->keys;
    if (job->table->layout->column_count != 1 || key->storage != HR_STORAGE_BYTES ||
        key->encoding != HR_FLAT || key->validity != NULL || rows.count < EMPTY_SAMPLE_ROWS) {
        return false;
    }
    uint32_t count = 0;
    for (uint32_t i = 0; i < EMPTY_SAMPLE_ROWS; i++) {
        const uint32_t row = hr_rows_at(rows, i * (rows.count / EMPTY_SAMPLE_ROWS));
        count += ((const hr_bytes *)key->data)[row].size == 0;
    }
    return count >= EMPTY_SAMPLE_ROWS / 4;
}

static hr_status look_up_sparse_texts(const assignment *job, hr_rows rows, char ***groups) {
    uint32_t kept[HR_CHUNK_ROWS + 1];
    uint16_t places[HR_CHUNK_ROWS];
    char **found = NULL;
    HR_TRY(look_up_by_hash(job, fold_empty_texts(job->keys->data, rows, kept, places), &found));
    *groups = hr_arena_alloc(job->scratch, rows.count * sizeof **groups, job->err);
    if (*groups == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        (*groups)[i] = found[places[i]];
    }
    return HR_OK;
}

static hr_status look_up(const assignment *job, hr_rows rows, char ***groups) {
    if (has_many_empty_texts(job, rows)) {
        return look_up_sparse_texts(job, rows, groups);
    }
    size_t span = 0;
    if (!hr_group_index_suits(job->table, job->keys, rows, &span)) {
        return look_up_by_hash(job, rows, groups);
    }
    HR_TRY(hr_group_index_reserve(job->table, span, job->err));
    return look_up_by_index(job, rows, groups);
}

// Fills in the groups of segments whose bounds are set, from the first row of each.
static hr_status assign_segments(const assignment *job, const uint32_t *index, hr_segment *segments,
                                 uint32_t count, hr_grouped_rows *out) {
    uint32_t *first_rows = hr_arena_alloc(job->scratch, count * sizeof *first_rows, job->err);
    if (first_rows == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        first_rows[i] = index != NULL ? index[segments[i].begin] : segments[i].begin;
    }
    char **groups = NULL;
    HR_TRY(look_up(job, (hr_rows){first_rows, count}, &groups));
    for (uint32_t i = 0; i < count; i++) {
        segments[i].group = groups[i];
    }
    *out = (hr_grouped_rows){.index = index, .segments = segments, .count = count};
    return HR_OK;
}

// Nulls would cut the runs of a key short, so rows with the same keys null are put together.
static hr_status order_by_nulls(const assignment *job, uint16_t *codes, hr_rows *out) {
    *out = job->rows;
    const uint32_t code_count =
        hr_keys_code_nulls(job->keys, job->table->layout->column_count, job->rows, codes);
    if (code_count == 1) {
        return HR_OK;
    }
    const size_t list_bytes = (job->rows.count + HR_MASK_INDEX_SLACK) * sizeof(uint32_t);
    uint32_t *lists = hr_arena_alloc(job->scratch, list_bytes, job->err);
    if (lists == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t ends[HR_LISTED_CODES_MAX];
    hr_kernels()->list_by_code(job->rows, codes, code_count, lists, ends);
    out->index = lists;
    return HR_OK;
}

static hr_status assign_runs(const assignment *job, hr_rows rows, const uint32_t *starts,
                             uint32_t count, hr_grouped_rows *out) {
    hr_segment *segments = hr_arena_alloc(job->scratch, count * sizeof *segments, job->err);
    if (segments == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        segments[i].begin = starts[i];
        segments[i].end = i + 1 < count ? starts[i + 1] : rows.count;
    }
    return assign_segments(job, rows.index, segments, count, out);
}

// Short runs make loops over segments mispredict, so each row is given its run's group.
static hr_status assign_short_runs(const assignment *job, hr_rows rows, const uint32_t *starts,
                                   uint32_t count, hr_grouped_rows *out) {
    uint32_t first_rows[HR_CHUNK_ROWS];
    uint8_t is_first[HR_CHUNK_ROWS] = {0};
    for (uint32_t i = 0; i < count; i++) {
        first_rows[i] = hr_rows_at(rows, starts[i]);
        is_first[starts[i]] = 1;
    }
    char **found = NULL;
    HR_TRY(look_up(job, (hr_rows){first_rows, count}, &found));
    char **groups = hr_arena_alloc(job->scratch, rows.count * sizeof *groups, job->err);
    if (groups == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0, run_count = 0; i < rows.count; i++) {
        run_count += is_first[i];
        groups[i] = found[run_count - 1];
    }
    *out = (hr_grouped_rows){.index = rows.index, .groups = groups, .count = rows.count};
    return HR_OK;
}

// With very few keys it pays to sort the rows into a list for each, once for all aggregates.
static hr_status assign_lists(const assignment *job, const uint16_t *codes, uint32_t code_count,
                              hr_grouped_rows *out) {
    const size_t list_bytes = (job->rows.count + HR_MASK_INDEX_SLACK) * sizeof(uint32_t);
    uint32_t *lists = hr_arena_alloc(job->scratch, list_bytes, job->err);
    hr_segment *segments = hr_arena_alloc(job->scratch, code_count * sizeof *segments, job->err);
    if (lists == NULL || segments == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t ends[HR_LISTED_CODES_MAX];
    hr_kernels()->list_by_code(job->rows, codes, code_count, lists, ends);
    uint32_t count = 0;
    for (uint32_t code = 0; code < code_count; code++) {
        segments[count].begin = code > 0 ? ends[code - 1] : 0;
        segments[count].end = ends[code];
        count += segments[count].end > segments[count].begin;
    }
    return assign_segments(job, lists, segments, count, out);
}

static hr_status assign_codes(const assignment *job, const uint16_t *codes, uint32_t code_count,
                              hr_grouped_rows *out) {
    const hr_rows rows = job->rows;
    uint32_t sample_rows[HR_KEY_CODES_MAX];
    uint16_t sample_of_code[HR_KEY_CODES_MAX];
    memset(sample_rows, 0xFF, code_count * sizeof *sample_rows);
    for (uint32_t i = 0; i < rows.count; i++) {
        sample_rows[codes[i]] = hr_rows_at(rows, i);
    }
    uint32_t sample_count = 0;
    for (uint32_t code = 0; code < code_count; code++) {
        sample_of_code[code] = (uint16_t)sample_count;
        sample_rows[sample_count] = sample_rows[code];
        sample_count += sample_rows[code] != NO_ROW;
    }
    char **sample_groups = NULL;
    HR_TRY(look_up(job, (hr_rows){sample_rows, sample_count}, &sample_groups));
    char **groups = hr_arena_alloc(job->scratch, rows.count * sizeof *groups, job->err);
    if (groups == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < rows.count; i++) {
        groups[i] = sample_groups[sample_of_code[codes[i]]];
    }
    *out = (hr_grouped_rows){.index = rows.index, .groups = groups, .count = rows.count};
    return HR_OK;
}

// Whether all the rows are in one group because no key varies, as when there is none.
static bool has_sole_group(const assignment *job) {
    bool is_sole = true;
    for (uint32_t i = 0; is_sole && i < job->table->layout->column_count; i++) {
        is_sole = job->keys[i].encoding == HR_CONSTANT;
    }
    return is_sole;
}

static bool suits_coded_rows(const assignment *job, uint32_t count, uint32_t length) {
    const hr_group_layout *layout = job->table->layout;
    const uint32_t sparseness_max =
        has_sole_group(job) ? SOLE_CODE_SPARSENESS_MAX : CODED_SPARSENESS_MAX;
    bool suits = count * sparseness_max >= length;
    for (uint32_t i = 0; suits && i < layout->aggregate_count; i++) {
        suits = layout->aggregates[i].function->takes_codes;
    }
    return suits;
}

// Gives each of `length` rows a code, and returns how many codes there are; or 0 for too many.
static uint32_t make_few_codes(const assignment *job, hr_assign_history *history, uint32_t length,
                               uint16_t *codes) {
    const uint32_t code_count =
        hr_keys_make_codes(job->keys, job->table->layout->column_count, hr_rows_all(length), codes);
    if (code_count == 0 || code_count > HR_CODED_GROUPS_MAX) {
        history->coded_pause = PAUSE_CHUNKS;
        return 0;
    }
    return code_count;
}

// Takes those of `length` rows that are in `mask`.
static hr_status assign_coded(const assignment *job, const hr_mask *mask, uint32_t length,
                              const uint16_t *codes, uint32_t code_count, hr_grouped_rows *out) {
    hr_coded_rows *coded = hr_arena_alloc(job->scratch, sizeof *coded, job->err);
    if (coded == NULL) {
        return HR_NO_MEMORY;
    }
    hr_kernels()->code_rows(coded, codes, code_count, length, mask);
    uint32_t first_rows[HR_CODED_GROUPS_MAX];
    uint32_t count = 0;
    for (uint32_t code = 0; code < code_count; code++) {
        if (coded->counts[code] > 0) {
            const uint8_t *first = memchr(coded->codes, (int)code, coded->length);
            first_rows[count++] = (uint32_t)(first - coded->codes);
        }
    }
    char **groups = NULL;
    HR_TRY(look_up(job, (hr_rows){first_rows, count}, &groups));
    for (uint32_t code = 0; code < code_count; code++) {
        coded->groups[code] = coded->counts[code] > 0 ? *groups++ : NULL;
    }
    *out = (hr_grouped_rows){.coded = coded};
    return HR_OK;
}

static hr_status narrow_coded(const hr_coded_rows *all, const hr_mask *keep, hr_arena *scratch,
                              hr_grouped_rows *out, hr_error *err) {
    hr_coded_rows *coded = hr_arena_alloc(scratch, sizeof *coded, err);
    if (coded == NULL) {
        return HR_NO_MEMORY;
    }
    *coded = *all;
    hr_kernels()->narrow_coded(coded, keep);
    *out = (hr_grouped_rows){.coded = coded};
    return HR_OK;
}

static bool is_due(uint32_t *pause) {
    if (*pause == 0) {
        return true;
    }
    --*pause;
    return false;
}

hr_status hr_assign_groups(hr_group_table *table, hr_assign_history *history, const hr_vector *keys,
                           hr_rows rows, hr_arena *scratch, hr_grouped_rows *out, hr_error *err) {
    if (table->layout->has_nested) {
        HR_TRY(hr_keys_pack_nested(table->layout, &keys, rows, scratch, err));
    }
    const assignment job = {table, keys, rows, scratch, err};
    const uint32_t key_count = table->layout->column_count;
    uint16_t shape[HR_CHUNK_ROWS];
    hr_rows ordered = rows;
    uint32_t starts[HR_CHUNK_ROWS + HR_MASK_INDEX_SLACK];
    uint32_t run_count = rows.count;
    if (is_due(&history->runs_pause) && !has_many_empty_texts(&job, rows)) {
        HR_TRY(order_by_nulls(&job, shape, &ordered));
        run_count = hr_keys_find_runs(keys, key_count, ordered, starts);
        if (run_count <= rows.count / RUN_ROWS_MIN + 1) {
            return assign_runs(&job, ordered, starts, run_count, out);
        }
        history->runs_pause = PAUSE_CHUNKS;
    }
    const uint32_t length = hr_rows_at(rows, rows.count - 1) + 1;
    if (suits_coded_rows(&job, rows.count, length) && is_due(&history->coded_pause)) {
        const uint32_t code_count = make_few_codes(&job, history, length, shape);
        if (code_count > 0) {
            hr_mask mask;
            hr_mask_from_rows(&mask, rows);
            return assign_coded(&job, &mask, length, shape, code_count, out);
        }
    }
    if (is_due(&history->codes_pause)) {
        const uint32_t code_count = hr_keys_make_codes(keys, key_count, rows, shape);
        if (code_count > 0) {
            return code_count <= HR_LISTED_CODES_MAX ? assign_lists(&job, shape, code_count, out)
                                                     : assign_codes(&job, shape, code_count, out);
        }
        history->codes_pause = PAUSE_CHUNKS;
    }
    if (run_count < rows.count && run_count * 100 <= rows.count * SHORT_RUN_PERCENT_MAX) {
        history->runs_pause = 0;
        return assign_short_runs(&job, ordered, starts, run_count, out);
    }
    char **groups = NULL;
    HR_TRY(look_up(&job, rows, &groups));
    *out = (hr_grouped_rows){.index = rows.index, .groups = groups, .count = rows.count};
    return HR_OK;
}

hr_status hr_assign_masked(hr_group_table *table, hr_assign_history *history, const hr_vector *keys,
                           const hr_masked_chunk *chunk, hr_arena *scratch, hr_grouped_rows *out,
                           hr_error *err) {
    *out = (hr_grouped_rows){0};
    const uint32_t length = chunk->chunk.length;
    const assignment job = {table, keys, hr_rows_all(length), scratch, err};
    if (!table->layout->has_nested && suits_coded_rows(&job, chunk->chunk.rows.count, length) &&
        is_due(&history->coded_pause)) {
        uint16_t codes[HR_CHUNK_ROWS];
        const uint32_t code_count =
            has_sole_group(&job) ? 1 : make_few_codes(&job, history, length, codes);
        if (code_count > 0) {
            return assign_coded(&job, &chunk->mask, length, codes, code_count, out);
        }
    }
    return HR_OK;
}

hr_status hr_assign_each(hr_group_table *table, const hr_vector *keys, hr_rows rows,
                         hr_arena *scratch, char ***groups, hr_error *err) {
    if (table->layout->has_nested) {
        HR_TRY(hr_keys_pack_nested(table->layout, &keys, rows, scratch, err));
    }
    return look_up(&(assignment){table, keys, rows, scratch, err}, rows, groups);
}

// Writes the segments over the positions in `kept`, but for empty ones, and returns their number.
static uint32_t narrow_segments(const hr_grouped_rows *all, const hr_mask *kept, hr_segment *out) {
    uint32_t before_word[HR_MASK_WORDS];
    for (uint32_t i = 0, total = 0; i < HR_MASK_WORDS; i++) {
        before_word[i] = total;
        total += (uint32_t)__builtin_popcountll(kept->words[i]);
    }
    uint32_t count = 0;
    uint32_t begin = 0;
    for (const hr_segment *at = all->segments; at < all->segments + all->count; at++) {
        const uint32_t last = at->end - 1;
        const uint32_t end =
            before_word[last / 64] +
            (uint32_t)__builtin_popcountll(kept->words[last / 64] << (63 - last % 64));
        if (end > begin) {
            out[count++] = (hr_segment){at->group, begin, end};
        }
        begin = end;
    }
    return count;
}

hr_status hr_grouped_narrow(const hr_grouped_rows *rows, const hr_mask *keep, hr_arena *scratch,
                            hr_grouped_rows *out, hr_error *err) {
    if (rows->coded != NULL) {
        return narrow_coded(rows->coded, keep, scratch, out, err);
    }
    const hr_grouped_rows all = *rows;
    const uint32_t length = hr_grouped_segment(&all, all.count - 1).end;
    uint32_t *index = hr_arena_alloc(scratch, (length + HR_MASK_INDEX_SLACK) * sizeof *index, err);
    void *room = hr_arena_alloc(scratch, all.count * sizeof(hr_segment), err);
    if (index == NULL || room == NULL) {
        return HR_NO_MEMORY;
    }
    hr_mask kept = *keep; // By position.
    if (all.index != NULL) {
        hr_mask_gather(&kept, keep, (hr_rows){all.index, length});
    }
    const uint32_t count = hr_mask_count(&kept);
    hr_mask_to_index(&kept, count, index);
    if (all.groups != NULL) {
        hr_gather_values(room, all.groups, sizeof *all.groups, (hr_rows){index, count});
        *out = (hr_grouped_rows){.index = index, .groups = room, .count = count};
    } else {
        *out = (hr_grouped_rows){
            .index = index, .segments = room, .count = narrow_segments(&all, &kept, room)};
    }
    if (all.index != NULL) {
        uint32_t *kept_rows = hr_arena_alloc(scratch, count * sizeof *kept_rows, err);
        if (kept_rows == NULL) {
            return HR_NO_MEMORY;
        }
        hr_gather_values(kept_rows, all.index, sizeof *kept_rows, (hr_rows){index, count});
        out->index = kept_rows;
    }
    return HR_OK;
}
