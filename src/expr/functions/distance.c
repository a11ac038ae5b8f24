// How far apart two strings are, or how alike. They are compared by code point.
#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/spelling.h"
#include "vector/hash.h"

#define WINKLER_THRESHOLD 0.7
#define WINKLER_PREFIX_MAX 4

typedef struct {
    int32_t *a;
    int32_t *b;
    size_t a_count;
    size_t b_count;
    size_t *work; // Zeroed.
} pair;

static hr_status decode(hr_bytes text, int32_t *out, hr_error *err) {
    for (size_t at = 0; at < text.size; at = hr_character_end(text, at)) {
        *out++ = hr_first_code_point(hr_bytes_after(text, at));
        HR_TRY(hr_checkpoint(1, err));
    }
    return HR_OK;
}

// `work_rows` is how many numbers of room are wanted for each character of either string.
static hr_status read_pair(hr_call *call, uint32_t row, size_t work_rows, pair *out) {
    const hr_bytes a = HR_ARGUMENT(call, hr_bytes, 0, row);
    const hr_bytes b = HR_ARGUMENT(call, hr_bytes, 1, row);
    out->a_count = (size_t)hr_character_count(a);
    out->b_count = (size_t)hr_character_count(b);
    const size_t count = out->a_count + out->b_count;
    const size_t work_count = work_rows * (count + 2);
    out->work = hr_call_spare_zeros(call, work_count * sizeof(size_t) + count * sizeof(int32_t));
    if (out->work == NULL) {
        return HR_NO_MEMORY;
    }
    out->a = (int32_t *)(out->work + work_count);
    out->b = out->a + out->a_count;
    HR_TRY(decode(a, out->a, call->err));
    return decode(b, out->b, call->err);
}

// The table of distances between prefixes is kept three rows at a time. A swap may have characters
// inserted between its two, or deleted from between them, but to do both never costs less than
// substitutions (Zhao and Sahni, 2019). The variant says whether swaps count.
static hr_status edit_distance(hr_call *call, uint32_t row) {
    pair of;
    HR_TRY(read_pair(call, row, 5, &of));
    const size_t width = of.b_count + 1;
    size_t *const rows[] = {of.work, of.work + width, of.work + 2 * width};
    size_t *const matched_row = of.work + 3 * width;  // For a column: where it last matched, and
    size_t *const before_match = of.work + 4 * width; // the distance before such a swap.
    const bool swaps = call->expr->function->variant;
    for (size_t j = 0; j < width; j++) {
        rows[0][j] = j;
    }
    for (size_t i = 1; i <= of.a_count; i++) {
        size_t *now = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        size_t matched_column = 0;
        now[0] = i;
        for (size_t j = 1; j < width; j++) {
            const bool same = of.a[i - 1] == of.b[j - 1];
            size_t best = HR_MIN(above[j - 1] + !same, HR_MIN(above[j], now[j - 1]) + 1);
            if (same) {
                matched_column = j;
                matched_row[j] = i;
                before_match[j] = j > 1 ? above[j - 2] : 0;
            } else if (swaps && matched_column > 0 && matched_row[j] > 0) {
                if (matched_column == j - 1) {
                    best = HR_MIN(best, before_match[j] + i - matched_row[j]);
                } else if (matched_row[j] == i - 1) {
                    best = HR_MIN(best, two_above[matched_column - 1] + j - matched_column);
                }
            }
            now[j] = best;
        }
        HR_TRY(hr_checkpoint(width, call->err));
    }
    HR_RESULT(call, int64_t, row) = (int64_t)rows[of.a_count % 3][of.b_count];
    return HR_OK;
}

static hr_status hamming(hr_call *call, uint32_t row) {
    pair of;
    HR_TRY(read_pair(call, row, 0, &of));
    if (of.a_count != of.b_count || of.a_count == 0) {
        return hr_call_fail(call, row, "fails: the strings must be of one length, and not empty");
    }
    int64_t count = 0;
    for (size_t i = 0; i < of.a_count; i++) {
        count += of.a[i] != of.b[i];
    }
    HR_RESULT(call, int64_t, row) = count;
    return HR_OK;
}

// The sets of characters share an open hash table, whose slots hold a character and two flags.
static hr_status jaccard(hr_call *call, uint32_t row) {
    pair of;
    HR_TRY(read_pair(call, row, 2, &of));
    if (of.a_count == 0 || of.b_count == 0) {
        return hr_call_fail(call, row, "fails: a string is empty");
    }
    const size_t count = of.a_count + of.b_count;
    double in_either = 0;
    double in_both = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t character = (size_t)of.a[i]; // The second string follows the first.
        const size_t side = i < of.a_count ? 1 : 2;
        size_t slot = hr_hash_word(character) % (2 * count);
        while (of.work[slot] != 0 && of.work[slot] >> 2 != character) {
            slot = (slot + 1) % (2 * count);
        }
        in_either += of.work[slot] == 0;
        in_both += side == 2 && (of.work[slot] & 3) == 1;
        of.work[slot] |= character << 2 | side;
        HR_TRY(hr_checkpoint(1, call->err));
    }
    HR_RESULT(call, double, row) = in_both / in_either;
    return HR_OK;
}

static hr_status jaro_of(const pair *of, double *out, hr_error *err) {
    size_t *const a_matched = of->work;
    size_t *const b_matched = of->work + of->a_count;
    const size_t reach = HR_MAX(HR_MAX(of->a_count, of->b_count) / 2, 1) - 1;
    size_t matches = 0;
    for (size_t j = 0; j < of->b_count; j++) {
        const size_t end = HR_MIN(j + reach + 1, of->a_count);
        for (size_t i = j - HR_MIN(j, reach); i < end && !b_matched[j]; i++) {
            if (!a_matched[i] && of->a[i] == of->b[j]) {
                a_matched[i] = b_matched[j] = 1;
                matches++;
            }
        }
        HR_TRY(hr_checkpoint(2 * reach + 1, err));
    }
    size_t out_of_order = 0;
    for (size_t i = 0, j = 0; i < of->a_count; i++) {
        if (a_matched[i]) {
            while (!b_matched[j]) {
                j++;
            }
            out_of_order += of->a[i] != of->b[j++];
        }
    }
    const double m = (double)matches;
    const size_t swaps = out_of_order / 2;
    *out = matches == 0
               ? 0
               : (m / (double)of->a_count + m / (double)of->b_count + (m - (double)swaps) / m) / 3;
    return HR_OK;
}

// The variant says whether a common start counts extra. A score below the third argument is 0.
static hr_status jaro(hr_call *call, uint32_t row) {
    pair of;
    double score;
    HR_TRY(read_pair(call, row, 1, &of));
    HR_TRY(jaro_of(&of, &score, call->err));
    if (call->expr->function->variant && score > WINKLER_THRESHOLD) {
        const size_t most = HR_MIN(HR_MIN(of.a_count, of.b_count), WINKLER_PREFIX_MAX);
        size_t common = 0;
        while (common < most && of.a[common] == of.b[common]) {
            common++;
        }
        score += (double)common * 0.1 * (1 - score);
    }
    const double cutoff = call->argument_count == 3 ? HR_ARGUMENT(call, double, 2, row) : 0;
    HR_RESULT(call, double, row) = score >= cutoff ? score : 0;
    return HR_OK;
}

const hr_function hr_distance_functions[] = {
    /// # matching
    /// `levenshtein(a, b)`, `damerau_levenshtein(a, b)`, `hamming(a, b)`: The number of edits that
    ///   turn one string into the other.
    {"levenshtein", "ss:i", .row = edit_distance, .variant = false},
    {"damerau_levenshtein", "ss:i", .row = edit_distance, .variant = true},
    {"hamming", "ss:i", .row = hamming},
    /// `jaccard(a, b)`, `jaro_similarity(a, b[, cutoff])`, `jaro_winkler_similarity(a, b[,
    ///   cutoff])`: How alike two strings are, from 0 to 1.
    {"jaccard", "ss:d", .row = jaccard},
    {"jaro_similarity", "ss?d:d", .row = jaro, .variant = false},
    {"jaro_winkler_similarity", "ss?d:d", .row = jaro, .variant = true},
    {0},
};
