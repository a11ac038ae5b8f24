// sort_order.c: the words of each storage, and the settling of ties between them.
#include "exec/sort_order.h"

#include "vector/compare.h"

#define SIGN_BIT (UINT64_C(1) << 63)
#define WORD_STRING_BYTES 7
#define STRING_GOES_ON (WORD_STRING_BYTES + 2) // In the low byte of a string's word.
#define COMPARED_TIES_MAX 4                    // So few are quicker to compare than to load.
#define CHECKED_TIES_MIN 4096                  // So many are worth a look at the clock.

// Up to 7 bytes from `depth` on, and then one more than the number left, up to STRING_GOES_ON. It
// is never zero or all ones, so it never ties with a null.
static HR_ALWAYS_INLINE uint64_t string_word(hr_bytes value, size_t depth) {
    const size_t left = value.size - depth;
    const uint8_t *bytes = (const uint8_t *)value.data + depth;
    uint64_t word = 0;
    if (left > WORD_STRING_BYTES) {
        memcpy(&word, bytes, sizeof word);
        return (__builtin_bswap64(word) & ~UINT64_C(0xFF)) | STRING_GOES_ON;
    }
    for (size_t i = 0; i < left; i++) {
        word |= (uint64_t)bytes[i] << (56 - (8 * i));
    }
    return word | (left + 1);
}

// Numbers beyond 64 bits share the two extreme words.
static uint64_t wide_word(hr_i128 value) {
    return (uint64_t)HR_MAX(HR_MIN(value, INT64_MAX), INT64_MIN) ^ SIGN_BIT;
}

static uint64_t i256_word(const hr_i256 *value) {
    const uint64_t sign = 0 - (value->words[0] >> 63);
    if (value->words[1] == sign && value->words[2] == sign && value->words[3] == sign) {
        return value->words[0] ^ SIGN_BIT;
    }
    return value->words[3] >= SIGN_BIT ? 0 : UINT64_MAX;
}

static HR_ALWAYS_INLINE uint64_t value_word(hr_storage storage, const void *data, size_t row,
                                            size_t depth) {
    switch (storage) {
    case HR_STORAGE_I64:
    case HR_STORAGE_U64:
    case HR_STORAGE_F64:
        return hr_number_order(storage, data, row);
    case HR_STORAGE_I128:
        return wide_word(((const hr_i128 *)data)[row]);
    case HR_STORAGE_I256:
        return i256_word((const hr_i256 *)data + row);
    case HR_STORAGE_INTERVAL:
        return wide_word(hr_interval_span(((const hr_interval *)data)[row]));
    case HR_STORAGE_BYTES:
        return string_word(((const hr_bytes *)data)[row], depth);
    case HR_STORAGE_LIST:
    case HR_STORAGE_STRUCT:
    case HR_STORAGE_UNION:
        return 0;
    default:
        return hr_number_order(storage, data, row) + 1; // Leaves zero to the nulls.
    }
}

// Whether values that differ may share this word, with no further word to part them.
static bool is_ambiguous(const hr_sort_term *term, uint64_t word) {
    switch (term->storage) {
    case HR_STORAGE_I64:
    case HR_STORAGE_U64:
    case HR_STORAGE_F64:
        return word == term->null_word;
    case HR_STORAGE_BYTES:
        return false;
    default:
        return term->storage >= HR_STORAGE_I128 && (word == 0 || word == UINT64_MAX);
    }
}

static HR_ALWAYS_INLINE uint64_t row_word(const hr_sort_term *term, const hr_vector *vector,
                                          uint32_t row, size_t depth) {
    if (!hr_vector_is_valid(vector, row)) {
        return term->null_word;
    }
    vector = hr_vector_resolve(vector, &row);
    return value_word(term->storage, vector->data, row, depth) ^ term->flip;
}

static HR_ALWAYS_INLINE void flat_words_as(hr_storage storage, const void *data, uint64_t flip,
                                           hr_rows rows, size_t first, uint64_t *restrict words) {
    for (size_t i = 0; i < rows.count; i++) {
        words[i] = value_word(storage, data, first + (rows.index ? rows.index[i] : i), 0) ^ flip;
    }
}

// Ignores validity.
static void flat_words(const hr_sort_term *term, const void *data, hr_rows rows, uint32_t first,
                       uint64_t *words) {
    switch (term->storage) {
    case HR_STORAGE_I32:
        flat_words_as(HR_STORAGE_I32, data, term->flip, rows, first, words);
        break;
    case HR_STORAGE_I64:
        flat_words_as(HR_STORAGE_I64, data, term->flip, rows, first, words);
        break;
    case HR_STORAGE_U32:
        flat_words_as(HR_STORAGE_U32, data, term->flip, rows, first, words);
        break;
    case HR_STORAGE_U64:
        flat_words_as(HR_STORAGE_U64, data, term->flip, rows, first, words);
        break;
    case HR_STORAGE_F32:
        flat_words_as(HR_STORAGE_F32, data, term->flip, rows, first, words);
        break;
    case HR_STORAGE_F64:
        flat_words_as(HR_STORAGE_F64, data, term->flip, rows, first, words);
        break;
    default:
        flat_words_as(term->storage, data, term->flip, rows, first, words);
    }
}

void hr_sort_words(const hr_sort_order *order, const hr_sort_piece *piece, uint64_t *words) {
    const hr_sort_term *term = &order->terms[0];
    const hr_vector *vector = &piece->columns[term->column];
    const hr_rows rows = piece->rows;
    const uint32_t first = piece->first;
    if (vector->encoding == HR_FLAT) {
        flat_words(term, vector->data, rows, first, words);
    } else if (vector->encoding == HR_DICTIONARY &&
               vector->dictionary->values.length <= rows.count) {
        uint64_t entry_words[HR_CHUNK_ROWS];
        const hr_vector *values = &vector->dictionary->values;
        flat_words(term, values->data, hr_rows_all(values->length), 0, entry_words);
        for (uint32_t i = 0; i < rows.count; i++) {
            words[i] = entry_words[hr_vector_code(vector, first + hr_rows_at(rows, i))];
        }
    } else {
        for (uint32_t i = 0; i < rows.count; i++) {
            words[i] = row_word(term, vector, first + hr_rows_at(rows, i), 0);
        }
        return;
    }
    const uint8_t *validity = vector->validity;
    const uint64_t null_word = term->null_word;
    for (uint32_t i = 0; validity != NULL && i < rows.count; i++) {
        const uint64_t keep = 0 - (uint64_t)hr_bit_get(validity, first + hr_rows_at(rows, i));
        words[i] = (words[i] & keep) | (null_word & ~keep);
    }
}

static int compare_term(const hr_sort_term *term, const hr_vector *a, uint32_t a_row,
                        const hr_vector *b, uint32_t b_row) {
    a += term->column;
    b += term->column;
    const int valid_order = (int)hr_vector_is_valid(a, a_row) - (int)hr_vector_is_valid(b, b_row);
    if (valid_order != 0) {
        return term->null_word == 0 ? valid_order : -valid_order;
    }
    const int order = hr_vector_compare(a, a_row, b, b_row);
    return term->flip == 0 ? order : -order;
}

int hr_sort_compare(const hr_sort_order *order, const hr_vector *a, uint32_t a_row,
                    const hr_vector *b, uint32_t b_row) {
    int result = 0;
    for (uint32_t i = 0; i < order->term_count && result == 0; i++) {
        result = compare_term(&order->terms[i], a, a_row, b, b_row);
    }
    return result;
}

typedef struct {
    const hr_sort_order *order;
    const hr_sort_piece *pieces;
    hr_sort_entry *scratch;
    hr_error *err;
} sorter;

// Entries that agree on every term before `term`, and on the first `depth` bytes of that one.
// After the last term comes the number of the run.
typedef struct {
    hr_sort_entry *entries;
    uint32_t count;
    uint32_t term;
    size_t depth;
} tie;

static int compare_picks(const sorter *job, uint32_t term, hr_pick a, hr_pick b) {
    const hr_sort_piece *left = &job->pieces[a.source];
    const hr_sort_piece *right = &job->pieces[b.source];
    if (term == job->order->term_count) {
        return (left->run > right->run) - (left->run < right->run);
    }
    return compare_term(&job->order->terms[term], left->columns, a.row, right->columns, b.row);
}

static void settle_few(const sorter *job, tie group) {
    for (uint32_t i = 1; i < group.count; i++) {
        const hr_sort_entry entry = group.entries[i];
        uint32_t at = i;
        for (; at > 0; at--) {
            int order = 0;
            for (uint32_t term = group.term; term <= job->order->term_count && order == 0; term++) {
                order = compare_picks(job, term, group.entries[at - 1].at, entry.at);
            }
            if (order <= 0) {
                break;
            }
            group.entries[at] = group.entries[at - 1];
        }
        group.entries[at] = entry;
    }
}

static hr_status check_if_long(const sorter *job, uint32_t count) {
    return count < CHECKED_TIES_MIN ? HR_OK
                                    : hr_activity_check(job->order->context->activity, job->err);
}

static hr_status merge_sort(const sorter *job, uint32_t term, hr_sort_entry *entries,
                            uint32_t count) {
    if (count < 2) {
        return HR_OK;
    }
    HR_TRY(check_if_long(job, count));
    const uint32_t half = count / 2;
    HR_TRY(merge_sort(job, term, entries, half));
    HR_TRY(merge_sort(job, term, entries + half, count - half));
    if (compare_picks(job, term, entries[half - 1].at, entries[half].at) <= 0) {
        return HR_OK;
    }
    const hr_sort_entry *left = memcpy(job->scratch, entries, half * sizeof *entries);
    for (uint32_t taken = 0, right = half, to = 0; taken < half; to++) {
        const bool right_first =
            right < count && compare_picks(job, term, entries[right].at, left[taken].at) < 0;
        entries[to] = right_first ? entries[right++] : left[taken++];
    }
    return HR_OK;
}

// Sorts by comparing one term, and gives each entry the rank of its value as its word.
static hr_status rank(const sorter *job, tie group) {
    HR_TRY(merge_sort(job, group.term, group.entries, group.count));
    hr_sort_entry *entries = group.entries;
    entries[0].word = 0;
    for (uint32_t i = 1; i < group.count; i++) {
        const bool differs = compare_picks(job, group.term, entries[i - 1].at, entries[i].at) != 0;
        entries[i].word = entries[i - 1].word + differs;
    }
    return HR_OK;
}

static hr_bytes string_at(const sorter *job, uint32_t term, hr_pick at) {
    const hr_vector *vector = &job->pieces[at.source].columns[job->order->terms[term].column];
    vector = hr_vector_resolve(vector, &at.row);
    return ((const hr_bytes *)vector->data)[at.row];
}

// The length of the prefix that the group's strings share. None of them is null.
static size_t shared_prefix(const sorter *job, tie group) {
    const hr_bytes first = string_at(job, group.term, group.entries[0].at);
    size_t shared = first.size;
    for (uint32_t i = 1; i < group.count && shared > group.depth; i++) {
        const hr_bytes other = string_at(job, group.term, group.entries[i].at);
        shared = HR_MIN(shared, other.size);
        if (memcmp(first.data + group.depth, other.data + group.depth, shared - group.depth) != 0) {
            shared = group.depth;
            while (first.data[shared] == other.data[shared]) {
                shared++;
            }
        }
    }
    return shared;
}

static void load_words(const sorter *job, tie group) {
    hr_sort_entry *entries = group.entries;
    if (group.term == job->order->term_count) {
        for (uint32_t i = 0; i < group.count; i++) {
            entries[i].word = job->pieces[entries[i].at.source].run;
        }
        return;
    }
    const hr_sort_term term = job->order->terms[group.term];
    for (uint32_t i = 0; i < group.count; i++) {
        const hr_vector *vector = &job->pieces[entries[i].at.source].columns[term.column];
        entries[i].word = row_word(&term, vector, entries[i].at.row, group.depth);
    }
}

static bool from_one_run(const sorter *job, tie group) {
    const uint32_t run = job->pieces[group.entries[0].at.source].run;
    uint32_t same = 1;
    while (run != 0 && same < group.count &&
           job->pieces[group.entries[same].at.source].run == run) {
        same++;
    }
    return same == group.count;
}

// How a group has been sorted so far.
typedef enum { BY_WORD, BY_RANK, FULLY } progress;

// Takes a group whose words are all equal, and sorts it by whatever comes next.
static hr_status deepen(const sorter *job, tie *group, progress *state) {
    if (group->term == job->order->term_count || from_one_run(job, *group)) {
        *state = FULLY;
        return HR_OK;
    }
    if (group->count <= COMPARED_TIES_MAX) {
        settle_few(job, *group);
        *state = FULLY;
        return HR_OK;
    }
    HR_TRY(check_if_long(job, group->count));
    const hr_sort_term *term = &job->order->terms[group->term];
    const uint64_t word = group->entries[0].word;
    if (*state == BY_WORD && is_ambiguous(term, word)) {
        *state = BY_RANK;
        return rank(job, *group);
    }
    if (term->storage == HR_STORAGE_BYTES && ((word ^ term->flip) & 0xFF) == STRING_GOES_ON) {
        group->depth += WORD_STRING_BYTES;
        group->depth = shared_prefix(job, *group);
    } else {
        group->term++;
        group->depth = 0;
    }
    *state = BY_WORD;
    load_words(job, *group);
    hr_sort_by_word(group->entries, job->scratch, group->count);
    return HR_OK;
}

// Settles each stretch of equal words in a sorted group. Only stretches of up to half the group
// recurse, which bounds the depth of the stack whatever the keys.
static hr_status settle(const sorter *job, tie group, progress state) {
    while (state != FULLY) {
        tie most = {0};
        for (uint32_t start = 0, end = 1; end <= group.count; end++) {
            if (end < group.count && group.entries[end].word == group.entries[start].word) {
                continue;
            }
            tie stretch = {group.entries + start, end - start, group.term, group.depth};
            start = end;
            if (stretch.count > 1 && stretch.count > group.count / 2) {
                most = stretch;
            } else if (stretch.count > 1) {
                progress stretch_state = state;
                HR_TRY(deepen(job, &stretch, &stretch_state));
                HR_TRY(settle(job, stretch, stretch_state));
            }
        }
        if (most.count == 0) {
            break;
        }
        group = most;
        HR_TRY(deepen(job, &group, &state));
    }
    return HR_OK;
}

hr_status hr_sort_entries(const hr_sort_order *order, const hr_sort_piece *pieces,
                          hr_sort_entry *entries, hr_sort_entry *scratch, uint32_t count,
                          hr_error *err) {
    const sorter job = {.order = order, .pieces = pieces, .scratch = scratch, .err = err};
    hr_sort_by_word(entries, scratch, count);
    return settle(&job, (tie){.entries = entries, .count = count}, BY_WORD);
}
