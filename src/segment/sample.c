// sample.c: finds, from a few rows of a block, the parameters that would cost too much to seek in
// all.
#include <stdlib.h>

#include "base/order.h"
#include "segment/scheme.h"

#define SAMPLE_ROWS 128
#define ALP_SAMPLE_ROWS 32
#define EXCEPTION_BITS 64 // About what one costs, with its row and the time to patch it.

// Takes up to `count_max` numbers, evenly. An odd step keeps clear of patterns in powers of two.
static uint32_t take_sample(const uint64_t *numbers, uint32_t row_count, uint32_t count_max,
                            uint64_t *sample) {
    const uint32_t step = (HR_MAX(row_count / count_max, 1) - 1) | 1;
    const uint32_t count = HR_MIN(count_max, row_count);
    for (uint32_t i = 0; i < count; i++) {
        sample[i] = numbers[(size_t)i * step];
    }
    return count;
}

// The window that makes the codes and exceptions of a sample smallest. It sorts the sample.
static hr_code_window find_window(uint64_t *sample, uint32_t count) {
    qsort(sample, count, sizeof *sample, hr_order_i64);
    hr_code_window best = {0};
    uint32_t best_cost = UINT32_MAX;
    for (uint32_t left_out = 0; left_out <= count / 4; left_out++) {
        for (uint32_t first = 0; first <= left_out; first++) {
            const uint64_t span = sample[first + count - left_out - 1] - sample[first];
            const uint32_t bits = hr_bit_width(span);
            const uint32_t cost = bits * count + left_out * EXCEPTION_BITS;
            if (cost >= best_cost) {
                continue;
            }
            // The codes' spare room is shared between both ends, for values that the sample missed.
            const hr_i128 spare = ((hr_i128)1 << bits) - 1 - span;
            const hr_i128 low = (int64_t)sample[first] - spare / 2;
            best = (hr_code_window){(int64_t)HR_MAX(low, INT64_MIN), bits};
            best_cost = cost;
        }
    }
    return best;
}

// The bits that ALP would take for the sample with these powers of ten.
static uint32_t alp_cost(const uint64_t *sample, uint32_t count, size_t width_bytes,
                         uint32_t exponent, uint32_t factor) {
    uint64_t digits[ALP_SAMPLE_ROWS];
    uint64_t floats[ALP_SAMPLE_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        digits[i] = hr_alp_digits(sample[i], width_bytes, hr_powers_of_ten[exponent],
                                  hr_inverse_powers_of_ten[factor]);
    }
    hr_kernels()->scale_to_floats(floats, width_bytes, digits, count, hr_powers_of_ten[factor],
                                  hr_inverse_powers_of_ten[exponent]);
    int64_t least = INT64_MAX;
    int64_t greatest = INT64_MIN;
    uint32_t missed = 0;
    for (uint32_t i = 0; i < count; i++) {
        const bool is_exact =
            hr_word_at(floats, width_bytes, i) == hr_word_at(&sample[i], width_bytes, 0);
        least = is_exact ? HR_MIN(least, (int64_t)digits[i]) : least;
        greatest = is_exact ? HR_MAX(greatest, (int64_t)digits[i]) : greatest;
        missed += !is_exact;
    }
    return missed > count / 4
               ? UINT32_MAX
               : hr_bit_width((uint64_t)(greatest - least)) * count + missed * 2 * EXCEPTION_BITS;
}

static void find_powers(hr_block_packer *packer) {
    const size_t width_bytes = hr_storage_bytes(packer->element);
    uint64_t sample[ALP_SAMPLE_ROWS];
    const uint32_t count = take_sample(packer->numbers, packer->row_count, ALP_SAMPLE_ROWS, sample);
    // Beyond three quarters of a float's bits, splitting it is as small and filters sooner.
    uint32_t best_cost = 6 * (uint32_t)width_bytes * count;
    for (uint32_t places = 0; places <= HR_EXPONENT_MAX; places++) {
        // Large powers round best, so they are tried first, and win ties.
        for (uint32_t exponent = HR_EXPONENT_MAX + 1; exponent-- > places;) {
            const uint32_t cost = alp_cost(sample, count, width_bytes, exponent, exponent - places);
            if (cost < best_cost) {
                best_cost = cost;
                packer->hints.has_decimal_floats = true;
                packer->hints.exponent = (uint8_t)exponent;
                packer->hints.factor = (uint8_t)(exponent - places);
            }
        }
    }
}

void hr_scheme_sample(hr_block_packer *packer) {
    uint64_t sample[SAMPLE_ROWS];
    uint32_t count = take_sample(packer->numbers, packer->row_count, SAMPLE_ROWS, sample);
    packer->hints = (hr_scheme_hints){.values = find_window(sample, count)};
    uint32_t distinct_count = 1;
    for (uint32_t i = 1; i < count; i++) {
        distinct_count += sample[i] != sample[i - 1];
    }
    packer->hints.has_few_values = distinct_count <= count / 2;
    if (hr_storage_is_float(packer->element)) {
        find_powers(packer);
    } else if (packer->goal == HR_PACK_FOR_SIZE && packer->row_count > 1) {
        uint64_t later[SAMPLE_ROWS];
        count = take_sample(packer->numbers, packer->row_count - 1, SAMPLE_ROWS, sample);
        (void)take_sample(packer->numbers + 1, packer->row_count - 1, SAMPLE_ROWS, later);
        for (uint32_t i = 0; i < count; i++) {
            sample[i] = later[i] - sample[i];
        }
        packer->hints.deltas = find_window(sample, count);
    }
}
