// copy.c: deep copies, which keep only the bytes and children that their rows use.
#include <inttypes.h>
#include <string.h>

#include "vector/gather.h"

// A copy holds a dictionary of up to this size, and this much more for each of its rows.
#define HELD_BYTES_MIN (64 * HR_KIB)
#define HELD_BYTES_PER_ROW HR_KIB

hr_status hr_check_growth(uint32_t length, uint64_t count, hr_error *err) {
    if (count > UINT32_MAX - length) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%" PRIu64 " values must be held together, but the limit is %" PRIu32
                       "; select fewer rows or shorter lists",
                       length + count, UINT32_MAX);
    }
    return HR_OK;
}

// Most strings are short, and two overlapping moves cost less than a call.
static HR_ALWAYS_INLINE void move_bytes(char *to, const char *from, size_t size) {
    if (size >= 8 && size <= 16) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4 && size < 8) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else {
        memcpy(to, from, size);
    }
}

static bool same_place(hr_bytes a, hr_bytes b) {
    return a.data == b.data && a.size == b.size;
}

static inline size_t size_unless_null(const hr_bytes *values, uint32_t row, const uint8_t *validity,
                                      size_t validity_index) {
    const size_t is_valid = validity == NULL || hr_bit_get(validity, validity_index + row);
    return values[row].size & (0 - is_valid);
}

// All of the values' bytes, if each starts where the one before it ends, as in a file; or else
// none. Nulls and empty values come at random, so they take no branch.
static hr_bytes find_run(const hr_bytes *values, uint32_t count, const uint8_t *validity,
                         size_t validity_index) {
    uint32_t i = 0;
    while (i < count && size_unless_null(values, i, validity, validity_index) == 0) {
        i++;
    }
    hr_bytes run = {i < count ? values[i].data : NULL, 0};
    for (; i < count; i++) {
        const size_t size = size_unless_null(values, i, validity, validity_index);
        const uintptr_t gap = (uintptr_t)values[i].data - ((uintptr_t)run.data + run.size);
        if (HR_MIN(gap, size) != 0) {
            return (hr_bytes){0};
        }
        run.size += size;
    }
    return run;
}

static hr_status own_run(hr_bytes run, hr_bytes *values, uint32_t count, const uint8_t *validity,
                         size_t validity_index, hr_arena *arena, hr_error *err) {
    char *next = hr_arena_alloc(arena, run.size, err);
    if (next == NULL) {
        return HR_NO_MEMORY;
    }
    memcpy(next, run.data, run.size);
    for (uint32_t i = 0; i < count; i++) {
        const size_t size = size_unless_null(values, i, validity, validity_index);
        values[i] = (hr_bytes){next, size};
        next += size;
    }
    return HR_OK;
}

hr_status hr_own_bytes(hr_bytes *values, uint32_t count, const uint8_t *validity,
                       size_t validity_index, hr_arena *arena, hr_error *err) {
    const hr_bytes run = find_run(values, count, validity, validity_index);
    if (run.size > 0) {
        return own_run(run, values, count, validity, validity_index, arena, err);
    }
    size_t total = 0;
    const char *first = NULL;
    bool adjacent = true;
    hr_bytes previous = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (values[i].size == 0 || (validity && !hr_bit_get(validity, validity_index + i))) {
            values[i] = (hr_bytes){.data = ""};
        } else if (!same_place(values[i], previous)) { // A repeat shares the copy before it.
            first = first == NULL ? values[i].data : first;
            adjacent &= (uintptr_t)values[i].data == (uintptr_t)first + total;
            if (__builtin_add_overflow(total, values[i].size, &total)) {
                return hr_fail(err, HR_NO_MEMORY, "the strings are too large to hold in memory");
            }
            previous = values[i];
        }
    }
    if (first == NULL) {
        return HR_OK;
    }
    char *next = hr_arena_alloc(arena, total, err);
    if (next == NULL) {
        return HR_NO_MEMORY;
    }
    if (adjacent) {
        memcpy(next, first, total);
    }
    previous = (hr_bytes){0};
    for (uint32_t i = 0; i < count; i++) {
        const hr_bytes value = values[i];
        if (value.size == 0) {
            continue;
        }
        if (!same_place(value, previous)) {
            if (!adjacent) {
                move_bytes(next, value.data, value.size);
            }
            next += value.size;
            previous = value;
        }
        values[i].data = next - value.size;
    }
    return HR_OK;
}

hr_status hr_pack_lists(const hr_vector *vector, hr_list_entry *entries, uint32_t base,
                        hr_arena *scratch, hr_child_rows *out, hr_error *err) {
    uint64_t total = 0;
    uint32_t start = UINT32_MAX;
    uint32_t end = 0;
    for (uint32_t i = 0; i < vector->length; i++) {
        if (entries[i].size == 0 || !hr_vector_is_valid(vector, i)) {
            entries[i].size = 0;
            continue;
        }
        total += entries[i].size;
        start = HR_MIN(start, entries[i].offset);
        end = HR_MAX(end, entries[i].offset + entries[i].size);
    }
    start = HR_MIN(start, end);
    const uint32_t count = (uint32_t)HR_MIN(total, end - start);
    HR_TRY(hr_check_growth(base, count, err));
    if (count == end - start) { // Picking the items would save nothing, so take their whole span.
        uint32_t next = base;
        for (uint32_t i = 0; i < vector->length; i++) {
            entries[i].offset = entries[i].size == 0 ? next : base + (entries[i].offset - start);
            next = entries[i].offset + entries[i].size;
        }
        out->rows = hr_rows_all(count);
        return hr_vector_slice(vector->children, start, count, scratch, &out->vector, err);
    }
    uint32_t *index = hr_arena_alloc(scratch, count * sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t done = 0;
    for (uint32_t i = 0; i < vector->length; i++) {
        const hr_list_entry entry = entries[i];
        entries[i].offset = base + done;
        for (uint32_t item = 0; item < entry.size; item++) {
            index[done++] = entry.offset + item;
        }
    }
    *out = (hr_child_rows){vector->children[0], {.index = index, .count = count}};
    return HR_OK;
}

hr_status hr_pack_member(const hr_vector *vector, uint32_t member, hr_union_entry *entries,
                         uint32_t base, hr_arena *scratch, hr_child_rows *out, hr_error *err) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < vector->length; i++) {
        count += entries[i].child == member;
    }
    HR_TRY(hr_check_growth(base, count, err));
    uint32_t *index = hr_arena_alloc(scratch, count * sizeof *index, err);
    if (index == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t done = 0;
    for (uint32_t i = 0; done < count; i++) {
        if (entries[i].child == member) {
            index[done] = entries[i].row;
            entries[i].row = base + done++;
        }
    }
    *out = (hr_child_rows){vector->children[member], {.index = index, .count = count}};
    return HR_OK;
}

static bool worth_holding(const hr_vector *vector, hr_rows rows) {
    const hr_vector *values = &vector->dictionary->values;
    const size_t held_bytes = HR_MAX(vector->dictionary->arena.size_bytes,
                                     values->length * hr_storage_bytes(values->storage));
    if (held_bytes <= HELD_BYTES_MIN + (rows.count * HELD_BYTES_PER_ROW) ||
        rows.count >= values->length) {
        return true;
    }
    // A few long entries, often repeated, could make the decoded rows the larger of the two.
    size_t decoded_bytes = 0;
    if (values->storage == HR_STORAGE_BYTES) {
        const hr_bytes *entries = values->data;
        for (uint32_t i = 0; i < rows.count && decoded_bytes < held_bytes; i++) {
            decoded_bytes += entries[hr_vector_code(vector, hr_rows_at(rows, i))].size;
        }
    }
    return decoded_bytes >= held_bytes;
}

typedef struct {
    hr_arena *arena;
    hr_arena scratch;
    hr_error *err;
} copier;

static hr_status copy_rows(copier *job, const hr_vector *vector, hr_rows rows, hr_vector *out);

// `copy` is flat and has its own `data`, but still the children of `source`.
static hr_status copy_children(copier *job, const hr_vector *source, hr_rows rows, void *data,
                               hr_vector *copy) {
    hr_vector *children = HR_NEW(job->arena, hr_vector, copy->child_count, job->err);
    if (children == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < copy->child_count; i++) {
        hr_child_rows child = {source->children[i], rows};
        if (copy->storage == HR_STORAGE_LIST) {
            HR_TRY(hr_pack_lists(copy, data, 0, &job->scratch, &child, job->err));
        } else if (copy->storage == HR_STORAGE_UNION) {
            HR_TRY(hr_pack_member(copy, i, data, 0, &job->scratch, &child, job->err));
        }
        HR_TRY(copy_rows(job, &child.vector, child.rows, &children[i]));
    }
    copy->children = children;
    return HR_OK;
}

static hr_status copy_rows(copier *job, const hr_vector *vector, hr_rows rows, hr_vector *out) {
    hr_vector source = *vector;
    const uint32_t length = rows.count;
    if (source.encoding == HR_DICTIONARY && !worth_holding(&source, rows)) {
        HR_TRY(hr_vector_flatten(&source, rows, &job->scratch, &source, job->err));
        rows = hr_rows_all(length);
    }
    hr_vector copy = source;
    if (source.encoding == HR_CONSTANT) {
        rows = hr_rows_all(1);
        copy.encoding = HR_FLAT;
    }
    copy.length = rows.count;
    const size_t width = hr_vector_row_bytes(&source);
    const size_t validity_bytes = source.validity == NULL ? 0 : hr_bits_size(rows.count);
    char *data = hr_arena_alloc(job->arena, (rows.count * width) + validity_bytes, job->err);
    if (data == NULL) {
        return HR_NO_MEMORY;
    }
    hr_gather_values(data, source.data, width, rows);
    copy.data = data;
    if (source.validity != NULL) {
        uint8_t *bits = (uint8_t *)data + (rows.count * width);
        copy.validity = hr_gather_bits(bits, 0, source.validity, rows) ? NULL : bits;
    }
    if (source.encoding == HR_DICTIONARY) {
        HR_TRY(hr_dictionary_hold(source.dictionary, job->arena, job->err));
    } else if (source.storage == HR_STORAGE_BYTES) {
        HR_TRY(hr_own_bytes((hr_bytes *)data, rows.count, copy.validity, 0, job->arena, job->err));
    } else if (source.child_count > 0) {
        HR_TRY(copy_children(job, &source, rows, data, &copy));
    }
    copy.encoding = source.encoding;
    copy.length = length;
    *out = copy;
    return HR_OK;
}

hr_status hr_vector_copy(const hr_vector *vector, hr_rows rows, hr_arena *arena, hr_vector *out,
                         hr_error *err) {
    copier job = {.arena = arena, .scratch = hr_arena_make(arena->memory), .err = err};
    const hr_status status = copy_rows(&job, vector, rows, out);
    hr_arena_release(&job.scratch);
    return status;
}
