// kernel.h: the table of loops that are compiled for each instruction set. See README.md here.
//
// Kernels never allocate, fail or wait, and read nothing outside their inputs. Every set gives the
// same answers, to the bit. A number is a value of a storage in HR_STORAGES_WORD.
#pragma once

#include "kernel/types.h"

// Each candidate place is compared in full, so this bounds the work for a byte of text.
#define HR_NEEDLE_BYTES_MAX 32

static inline bool hr_is_short_needle(hr_bytes needle) {
    return needle.size > 0 && needle.size <= HR_NEEDLE_BYTES_MAX;
}

// Zero is the bounds of no values.
typedef struct {
    uint64_t least; // Each is a value in its own storage, followed by zeros. Neither is -0.0.
    uint64_t greatest;
    bool has_value; // Other than NaN.
    bool has_nan;
} hr_number_bounds;

typedef struct {
    double mean;
    double squares; // The sum of the squared distances from the mean.
} hr_moments;

typedef struct {
    char bytes[4];
} hr_four_bytes;

// Computes leading rows of two columns of decimals, and returns how many. It stops less than eight
// rows before the end, or before the first operand that is too large for it.
typedef uint32_t hr_decimal_kernel(const hr_i128 *a, const hr_i128 *b, uint32_t count,
                                   hr_i128 *out);

typedef struct {
    const char *name;

    // ---- Masks (loops/masks.inc). Lengths and counts are at most HR_CHUNK_ROWS. ----

    uint32_t (*mask_count)(const hr_mask *mask);
    // From `count` bytes, each 0 or 1.
    void (*mask_from_bytes)(hr_mask *out, const uint8_t *bytes, uint32_t count);
    // Writes the mask's `count` rows in order. `index` has room for HR_MASK_INDEX_SLACK more.
    void (*mask_to_index)(const hr_mask *mask, uint32_t count, uint32_t *index);
    // Sets bit i of *out, which is not `mask`, to that of the ith of `rows`. They have an index, in
    // any order.
    void (*mask_gather)(hr_mask *out, const hr_mask *mask, hr_rows rows);
    // Keeps the rows whose integer, less `low`, has its bit set in `bitmap`. Those in the mask must
    // leave at most `span`. The width is 4 or 8, and all is cut to 32 bits.
    void (*keep_in_bitmap)(hr_mask *mask, const void *data, size_t width_bytes, uint32_t length,
                           uint32_t low, uint32_t span, const uint64_t *bitmap);
    // Moves bit i of `mask` to the place of the ith row of `places`.
    void (*mask_spread)(hr_mask *mask, const hr_mask *places);
    // Writes the rows of code 0, then those of code 1, and so on, each in their order, and sets
    // where each code's rows end. There is a code for each position, and fewer than HR_NO_ROW_CODE
    // different ones. `lists` has room for the rows and HR_MASK_INDEX_SLACK more.
    void (*list_by_code)(hr_rows rows, const uint16_t *codes, uint32_t code_count, uint32_t *lists,
                         uint32_t *ends);

    // ---- Comparisons (loops/compare.inc). Widths are 1, 2, 4 or 8. ----

    // The integers from which subtracting `low` leaves at most `span`, all unsigned and cut to the
    // width. That serves signed and unsigned integers alike.
    void (*integers_within)(hr_mask *out, const void *data, size_t width_bytes, uint32_t length,
                            uint64_t low, uint64_t span);
    // The floats from `least` to `most`, which are values of their width. NaN is never among them.
    void (*floats_within)(hr_mask *out, const void *data, size_t width_bytes, uint32_t length,
                          double least, double most);
    // The rows whose bits differ from those of the row before. The first row is not among them.
    void (*find_changes)(hr_mask *out, const void *data, size_t width_bytes, uint32_t length);
    // Lists the numbers whose hr_number_order, XORed with `flip`, is at most `bound`, and returns
    // how many there are. It suits a bound that few pass. `kept` has room for `length`.
    uint32_t (*select_ranks)(hr_storage storage, const void *data, uint32_t length, uint64_t flip,
                             uint64_t bound, uint32_t *kept);
    // Widens the bounds to hold any count of numbers.
    void (*widen_bounds)(hr_number_bounds *bounds, hr_storage storage, const void *data,
                         size_t count);

    // ---- One result for each code (loops/coded.inc) ----

    // Sets all but the groups, for those of `length` rows that are in `keep`, which has no others.
    // There is a code for every row; but with one code, `codes` is not read.
    void (*code_rows)(hr_coded_rows *coded, const uint16_t *codes, uint32_t code_count,
                      uint32_t length, const hr_mask *keep);
    // Leaves out the rows that are not in `keep`.
    void (*narrow_coded)(hr_coded_rows *coded, const hr_mask *keep);
    // Exact sums of integers or booleans.
    void (*sum_coded_integers)(const hr_coded_rows *coded, hr_storage storage, const void *data,
                               hr_i128 *sums);
    // False, with the sums meaningless, if the value in some row passes 51 bits.
    bool (*sum_coded_decimals)(const hr_coded_rows *coded, const hr_i128 *values, hr_i128 *sums);
    void (*sum_coded_floats)(const hr_coded_rows *coded, hr_storage storage, const void *data,
                             double *sums);

    // ---- One result for each segment (loops/segments.inc) ----

    // Exact sums of integers or booleans.
    void (*sum_integers)(hr_segments segments, hr_storage storage, const void *data, hr_i128 *sums);
    void (*sum_floats)(hr_segments segments, hr_storage storage, const void *data, double *sums);
    void (*find_moments)(hr_segments segments, const double *values, hr_moments *moments);
    // The greatest of the numbers' hr_number_order, XORed with `flip`, which is 0 or all ones.
    void (*find_top_ranks)(hr_segments segments, hr_storage storage, const void *data,
                           uint64_t flip, uint64_t *ranks);

    // ---- Packed codes (loops/packing.inc, packing.h). Widths are 1, 2, 4 or 8, and sums wrap.
    // ----

    // Packs the low `bits`, from 1 to 64, of each value less `base`.
    void (*pack_codes)(void *out, const uint64_t *values, size_t stripe_count, uint64_t base,
                       uint32_t bits);
    // Writes `base` plus each code, cut to hr_code_bytes(bits).
    void (*unpack_codes)(void *codes, const void *packed, size_t stripe_count, uint64_t base,
                         uint32_t bits);
    // As integers_within, for the first `length` codes of some stripes. `low` + `span` is a code.
    void (*codes_within)(hr_mask *out, const void *packed, uint32_t length, uint32_t bits,
                         uint64_t low, uint64_t span);
    // The sum of those of the first `length` codes that are in the mask, which has no other rows.
    // Here and in the next, `bits` passes hr_can_sum_codes.
    uint64_t (*sum_codes)(const void *packed, uint32_t length, uint32_t bits, const hr_mask *mask);
    // One such sum for each group of rows. `sums` has room for HR_CODED_GROUPS_MAX.
    void (*sum_codes_by_group)(const void *packed, uint32_t bits, const hr_coded_rows *coded,
                               uint64_t *sums);
    // Writes `base` plus each unsigned code, cut to the width.
    void (*add_base)(void *out, size_t width_bytes, const void *codes, size_t code_bytes,
                     size_t count, uint64_t base);
    void (*extend_integers)(uint64_t *out, const void *data, size_t width_bytes, size_t count,
                            bool is_signed);
    void (*extend_to_decimals)(hr_i128 *out, const uint64_t *values, size_t count); // With signs.
    // Writes `count` rows from row `first`, and up to HR_RUN_SLACK_BYTES more. The runs end before
    // the rows `ends`, which ascend from above `first` and cover the rows.
    void (*fill_runs)(void *out, size_t width_bytes, const uint64_t *values, const uint16_t *ends,
                      size_t first, size_t count);
    void (*look_up_entries)(void *out, size_t width_bytes, const uint64_t *entries,
                            const uint8_t *codes, size_t count);
    // Writes the 16 bits above the low ones of each value less `base`.
    void (*take_high_bits)(uint16_t *highs, const uint64_t *values, size_t count, uint64_t base,
                           uint32_t low_bit_count);
    // Writes the floats whose hr_flip_negative is `base` + (high << low_bit_count) + low. Each low
    // part takes hr_code_bytes(low_bit_count).
    void (*join_floats)(void *out, size_t width_bytes, const uint16_t *highs, const void *lows,
                        uint32_t low_bit_count, size_t count, uint64_t base);
    // Writes the floats `digits` * `up` * `down`, for signed digits below 2^51.
    void (*scale_to_floats)(void *out, size_t width_bytes, const uint64_t *digits, size_t count,
                            double up, double down);

    // ---- Values of 16 bytes (loops/wide.inc) ----

    hr_decimal_kernel *add_decimals;      // Takes operands of 63 bits, with the sign.
    hr_decimal_kernel *subtract_decimals; // The same.
    hr_decimal_kernel *multiply_decimals; // Takes operands of 32 bits, with the sign.
    // Stops as those do. It takes intervals with no months and nanoseconds of 52 bits, with the
    // sign, as the difference of two timestamps has.
    uint32_t (*interval_seconds)(const hr_interval *intervals, uint32_t count, double *seconds);

    // ---- Text (loops/text.inc). Every needle passes hr_is_short_needle. ----

    // Where the needle first occurs, or SIZE_MAX.
    size_t (*find_needle)(hr_bytes text, hr_bytes needle);
    // Writes 1 for each text that holds the needle, and 0 for the others.
    void (*contain_needle)(const hr_bytes *texts, uint32_t count, hr_bytes needle, uint8_t *out);
    // Keeps, in order, the texts that hold the needle and their entries of `rows`, and returns how
    // many. Each is cut to what follows the needle's first occurrence.
    uint32_t (*skip_needle)(hr_bytes *texts, uint32_t *rows, uint32_t count, hr_bytes needle);
    // Writes the field of each text that follows `skipped` separators, or an empty one. It stops
    // early once the texts so far have `bytes_max` bytes, and returns how many it has done.
    uint32_t (*find_fields)(const hr_bytes *texts, uint32_t count, char separator, uint64_t skipped,
                            size_t bytes_max, hr_bytes *out);
    // A bit for each of the 64 bytes at `text` that is one of those wanted.
    uint64_t (*find_any_of_four)(const char *text, hr_four_bytes wanted);
} hr_kernel_set;

#define HR_KERNEL_SETS_MAX 3

// Lists the sets that this CPU can run, from the portable one to the best, and returns their count.
size_t hr_kernel_sets(const hr_kernel_set *sets[HR_KERNEL_SETS_MAX]);

// One of those by its name, or the best for "auto", or the portable one for "off". Otherwise NULL.
const hr_kernel_set *hr_kernel_set_named(const char *name);

// Chooses for the whole process. Since the sets agree, queries may be running meanwhile.
void hr_kernels_use(const hr_kernel_set *set);

extern const hr_kernel_set *_Atomic hr_kernels_in_use;

// The chosen set, which is the portable one until a choice is made.
static inline const hr_kernel_set *hr_kernels(void) {
    return atomic_load_explicit(&hr_kernels_in_use, memory_order_relaxed);
}
