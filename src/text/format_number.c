// format_number.c: integers, floats and decimals as text.
#include <inttypes.h>

#include "text/digits.h"
#include "text/format.h"
#include "vector/decimal.h"

#define ROOM_BYTES 48 // The longest text, and what is written past its end.
#define FRACTION_DIGITS_MAX 16
#define POWER_OF_TEN_MIN (-292)
// No decimal has more digits. A scale beyond it would be spelt as up to two billion zeros.
#define PLAIN_SCALE_MAX 76

void hr_text_append_u64(hr_buffer *out, uint64_t value) {
    char *start = hr_buffer_reserve(out, HR_U64_DIGITS_MAX);
    if (start != NULL) {
        out->size += (size_t)(hr_digits_put(start, value) - start);
    }
}

void hr_text_append_i64(hr_buffer *out, int64_t value) {
    char *start = hr_buffer_reserve(out, 1 + HR_U64_DIGITS_MAX);
    if (start != NULL) {
        *start = '-';
        out->size += (size_t)(hr_digits_put(start + (value < 0), hr_magnitude(value)) - start);
    }
}

static const uint64_t powers_of_ten[][2] = {
#include "text/powers_of_ten.inc"
};

// digits * 10^exponent.
typedef struct {
    uint64_t digits;
    int32_t exponent;
} scientific;

// The top 64 bits of a 192-bit product, made odd if inexact, so that comparing it with an even
// number gives the same answer as comparing the exact product would.
static uint64_t scale_to_odd(const uint64_t power[2], uint64_t value) {
    const hr_u128 product = (hr_u128)power[0] * value + (((hr_u128)power[1] * value) >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

// The shortest decimal that rounds to significand * 2^exponent, by Giulietti's Schubfach method:
// scale by a power of ten so that the interval which rounds to the value holds at least one
// integer and at most one multiple of ten. `narrow_below` says that the float below is half as far
// away as the one above. Scaled values count in quarters.
static scientific shortest_decimal(uint64_t significand, int32_t exponent, bool narrow_below) {
    // Fixed-point forms of floor(log10(the interval's width)) and floor(log2(10^-decade)).
    const int32_t decade = (exponent * 1262611 - (narrow_below ? 524031 : 0)) >> 22;
    const int32_t shift = exponent + ((-decade * 1741647) >> 19) + 1;
    const uint64_t *power = powers_of_ten[-decade - POWER_OF_TEN_MIN];

    const uint64_t open = significand & 1; // Ties read back as the even neighbour.
    const uint64_t low = scale_to_odd(power, (4 * significand - 2 + narrow_below) << shift) + open;
    const uint64_t value = scale_to_odd(power, (4 * significand) << shift);
    const uint64_t high = scale_to_odd(power, (4 * significand + 2) << shift) - open;

    const uint64_t whole = value / 4;
    const uint64_t tens = whole / 10;
    if (tens > 0 && (low <= 40 * tens) != (40 * (tens + 1) <= high)) {
        return (scientific){tens + (low > 40 * tens), decade + 1};
    }
    if ((low <= 4 * whole) != (4 * (whole + 1) <= high)) {
        return (scientific){whole + (low > 4 * whole), decade};
    }
    const uint64_t half = 4 * whole + 2;
    return (scientific){whole + (value > half || (value == half && (whole & 1))), decade};
}

static char *put_with_exponent(char *at, uint64_t digits, uint32_t count, int32_t exponent,
                               bool for_json) {
    hr_digits_put_fixed(at + 1, digits, count);
    at[0] = at[1];
    at[1] = '.';
    at += count == 1 ? 1 : count + 1;
    *at++ = 'e';
    *at = exponent < 0 ? '-' : '+';
    at += exponent < 0 || !for_json;
    const uint64_t size = hr_magnitude(exponent);
    return hr_digits_put_fixed(at, size, HR_MAX(hr_digits_count(size), for_json ? 1 : 2));
}

// The point comes before the last `places` of the digits.
static char *put_with_point(char *at, uint64_t digits, uint32_t count, uint32_t places) {
    char *point = hr_digits_put_fixed(at, digits, count) - places;
    memmove(point + 1, point, FRACTION_DIGITS_MAX); // With a constant size it is no call.
    *point = '.';
    return point + 1 + places;
}

static char *put_scientific(char *at, scientific number, bool for_json) {
    while (number.digits % 10 == 0) {
        number.digits /= 10;
        number.exponent++;
    }
    const uint32_t count = hr_digits_count(number.digits);
    const int32_t before_point = (int32_t)count + number.exponent;
    if (before_point < (for_json ? -5 : -3) || before_point > (for_json ? 21 : 16)) {
        return put_with_exponent(at, number.digits, count, before_point - 1, for_json);
    }
    if (before_point <= 0) {
        *at++ = '0';
        *at++ = '.';
        return hr_digits_put_fixed(at, number.digits, (uint32_t)-number.exponent);
    }
    if (number.exponent >= 0) {
        at = hr_digits_put_fixed(at, number.digits, count);
        at = hr_digits_put_fixed(at, 0, (uint32_t)number.exponent);
        *at++ = '.';
        *at++ = '0';
        return at;
    }
    return put_with_point(at, number.digits, count, (uint32_t)-number.exponent);
}

// `bits` is an IEEE 754 number with fields of the given widths.
static void append_float(hr_buffer *out, uint64_t bits, int32_t exponent_bits,
                         int32_t fraction_bits, bool for_json) {
    const uint64_t fraction = bits & ((UINT64_C(1) << fraction_bits) - 1);
    const int32_t biased_max = (1 << exponent_bits) - 1;
    const int32_t biased = (int32_t)(bits >> fraction_bits) & biased_max;
    const bool negative = bits >> (exponent_bits + fraction_bits);
    if (biased == biased_max) {
        // The sign of a NaN depends on the processor that made it, and means nothing in SQL.
        hr_buffer_append_text(out, fraction != 0 ? "nan" : negative ? "-inf" : "inf");
        return;
    }
    if (biased == 0 && fraction == 0) {
        hr_buffer_append_text(out, negative ? "-0.0" : "0.0");
        return;
    }
    char *start = hr_buffer_reserve(out, ROOM_BYTES);
    if (start == NULL) {
        return;
    }
    const uint64_t significand = fraction | (uint64_t)(biased != 0) << fraction_bits;
    const int32_t exponent = HR_MAX(biased, 1) - biased_max / 2 - fraction_bits;
    const scientific number = shortest_decimal(significand, exponent, fraction == 0 && biased > 1);
    *start = '-';
    out->size += (size_t)(put_scientific(start + negative, number, for_json) - start);
}

void hr_text_append_f32(hr_buffer *out, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_float(out, bits, 8, 23, false);
}

void hr_text_append_f64(hr_buffer *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_float(out, bits, 11, 52, false);
}

void hr_text_append_json_f64(hr_buffer *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_float(out, bits, 11, 52, true);
}

// Writes the digits of an unsigned number, and returns their end.
static char *put_wide(char *at, hr_i256 value) {
    if ((value.words[1] | value.words[2] | value.words[3]) == 0) {
        return hr_digits_put(at, value.words[0]);
    }
    const uint64_t last = hr_i256_divide(&value, UINT64_C(10000000000000000000));
    return hr_digits_put_fixed(put_wide(at, value), last, 19);
}

void hr_text_append_decimal256(hr_buffer *out, hr_i256 value, int32_t scale) {
    if (value.words[3] >> 63) {
        hr_buffer_append_byte(out, '-');
        value = hr_i256_negated_if(value, true);
    }
    char digits[80];
    const size_t count = (size_t)(put_wide(digits, value) - digits);
    const size_t places = hr_magnitude(scale);
    if (places > PLAIN_SCALE_MAX) {
        hr_buffer_append(out, digits, count);
        hr_buffer_printf(out, "e%+" PRId64, -(int64_t)scale);
    } else if (scale <= 0) {
        hr_buffer_append(out, digits, count);
        hr_buffer_append_repeated(out, '0', hr_i256_is_zero(value) ? 0 : places);
    } else if (count > places) {
        hr_buffer_append(out, digits, count - places);
        hr_buffer_append_byte(out, '.');
        hr_buffer_append(out, digits + count - places, places);
    } else {
        hr_buffer_append_text(out, "0.");
        hr_buffer_append_repeated(out, '0', places - count);
        hr_buffer_append(out, digits, count);
    }
}

void hr_text_append_decimal128(hr_buffer *out, hr_i128 value, int32_t scale) {
    if (value != (int64_t)value || scale < 1 || scale > FRACTION_DIGITS_MAX) {
        hr_text_append_decimal256(out, hr_i256_of(value), scale);
        return;
    }
    char *start = hr_buffer_reserve(out, ROOM_BYTES);
    if (start != NULL) {
        const uint64_t digits = hr_magnitude((int64_t)value);
        const uint32_t count = HR_MAX(hr_digits_count(digits), (uint32_t)scale + 1);
        *start = '-';
        const char *end = put_with_point(start + (value < 0), digits, count, (uint32_t)scale);
        out->size += (size_t)(end - start);
    }
}
