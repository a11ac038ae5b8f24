// Rounding, and functions of real numbers. These follow IEEE 754: sqrt(-1) is NaN, not an error.
#include "expr/function.h"
#include "expr/functions/arithmetic.h"
#include "expr/node.h"
#include "expr/typing.h"

// An entry's detail, since ISO C does not let it point at a function.
typedef struct {
    double (*of_one)(double);
    double (*of_two)(double, double);
} real_function;

static bool apply_real(const hr_call *call) {
    const real_function *function = call->expr->function->detail;
    const double *a = call->arguments[0].data;
    const double *b = call->arguments[call->argument_count - 1].data;
    double *out = call->out;
    for (uint32_t row = 0; row < call->count; row++) {
        out[row] =
            call->argument_count == 1 ? function->of_one(a[row]) : function->of_two(a[row], b[row]);
    }
    return true;
}

static double to_degrees(double radians) {
    return radians * (180 / M_PI);
}

static double to_radians(double degrees) {
    return degrees * (M_PI / 180);
}

static double log_to_base(double base, double value) {
    return log10(value) / log10(base);
}

static double cotangent(double angle) {
    return 1 / tan(angle);
}

// lgamma itself writes the sign to a global variable.
static double log_gamma(double value) {
    int sign;
    return lgamma_r(value, &sign);
}

static double away_to_even(double value) {
    return copysign(2 * ceil(ceil(fabs(value)) / 2), value);
}

static double floor_quotient(double a, double b) {
    return floor(a / b);
}

static double floor_remainder(double a, double b) {
    return a - b * floor(a / b);
}

static const hr_expr *bind_pi(hr_site *site) {
    return hr_node_constant(site->builder, hr_type_of(HR_TYPE_FLOAT64), &(double){M_PI},
                            site->position);
}

static hr_status classify(hr_call *call, uint32_t row) {
    const double value = HR_ARGUMENT(call, double, 0, row);
    const int wanted = call->expr->function->variant;
    HR_RESULT(call, uint8_t, row) =
        wanted == FP_NORMAL ? isfinite(value) != 0 : fpclassify(value) == wanted;
    return HR_OK;
}

// Every date and timestamp is finite.
static const hr_expr *bind_classify(hr_site *site) {
    if (hr_type_is_moment(hr_site_type(site, 0))) {
        return hr_site_call1(site, site->function->name,
                             hr_site_call1(site, "epoch", site->arguments[0]));
    }
    return hr_site_accept(site, 0, 'd')
               ? hr_site_finish(site, hr_type_of(HR_TYPE_BOOL), (hr_routine){.row = classify})
               : NULL;
}

static hr_status sign_bit(hr_call *call, uint32_t row) {
    HR_RESULT(call, uint8_t, row) = signbit(HR_ARGUMENT(call, double, 0, row)) != 0;
    return HR_OK;
}

typedef enum { ROUND_NEAREST, ROUND_HALF_TO_EVEN, ROUND_DOWN, ROUND_UP, ROUND_TO_ZERO } rounding;

static rounding rounding_of(const hr_call *call) {
    return (rounding)call->expr->function->variant;
}

static double round_real(double value, rounding mode) {
    return mode == ROUND_NEAREST        ? round(value)
           : mode == ROUND_HALF_TO_EVEN ? nearbyint(value)
           : mode == ROUND_DOWN         ? floor(value)
           : mode == ROUND_UP           ? ceil(value)
                                        : trunc(value);
}

// Rounds the exact product. One that only became a half by being rounded itself, as 2.675 * 100
// does, goes towards zero.
static double round_product(double value, double scale, rounding mode) {
    const double product = value * scale;
    const double rounded = round_real(product, mode);
    if (mode == ROUND_NEAREST && fabs(rounded - product) == 0.5 &&
        fma(fabs(value), scale, -fabs(product)) < 0) {
        return trunc(product);
    }
    return rounded;
}

static double round_real_to(double value, int64_t digits, rounding mode) {
    const double magnitude = fabs((double)digits);
    const double scale =
        magnitude <= 18 ? (double)(int64_t)hr_power_of_ten((int64_t)magnitude) : pow(10, magnitude);
    if (digits >= 0) {
        return fabs(value * scale) < 0x1p53 ? round_product(value, scale, mode) / scale : value;
    }
    const double rounded = round_real(value / scale, mode) * scale;
    return !isfinite(value) ? value : isfinite(rounded) ? rounded : 0;
}

static hr_status round_float(hr_call *call, uint32_t row) {
    const bool single = call->arguments[0].storage == HR_STORAGE_F32;
    double value = single ? HR_ARGUMENT(call, float, 0, row) : HR_ARGUMENT(call, double, 0, row);
    value = call->argument_count == 1
                ? round_real(value, rounding_of(call))
                : round_real_to(value, HR_ARGUMENT(call, int64_t, 1, row), rounding_of(call));
    if (single) {
        HR_RESULT(call, float, row) = (float)value;
    } else {
        HR_RESULT(call, double, row) = value;
    }
    return HR_OK;
}

static bool round_all_f64(const hr_call *call) {
    const double *in = call->arguments[0].data;
    const rounding mode = rounding_of(call);
    double *restrict out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        out[row] = round_real(in[row], mode);
    }
    return true;
}

static hr_status round_exact(hr_call *call, uint32_t row) {
    const int64_t scale = hr_type_value(call->expr->arguments[0]->type)->scale;
    const int64_t asked = call->argument_count == 2 ? HR_ARGUMENT(call, int64_t, 1, row) : 0;
    const int64_t digits = HR_MIN(HR_MAX(asked, -2 * HR_DECIMAL_DIGITS_MAX), scale);
    const hr_i128 value = hr_call_key(call, 0, row);
    const hr_i128 step = hr_power_of_ten(scale - digits);
    const rounding mode = rounding_of(call);
    hr_i128 steps = value / step;
    if (mode == ROUND_NEAREST || mode == ROUND_HALF_TO_EVEN) {
        const hr_i128 rest = value < 0 ? -(value % step) : value % step;
        const bool stays = mode == ROUND_HALF_TO_EVEN && rest == step - rest && steps % 2 == 0;
        steps = step == HR_I128_MAX ? 0 : stays ? steps : hr_divide_rounding(value, step);
    } else if (mode != ROUND_TO_ZERO) {
        steps += mode == ROUND_UP ? value % step > 0 : -(value % step < 0);
    }
    hr_i128 result;
    return hr_shift_decimal(steps, call->expr->type->scale - digits, &result)
               ? hr_call_return_exact(call, row, result)
               : hr_call_overflow(call, row);
}

// Casts the first argument to the type in which its kind of number is computed, and returns that.
static const hr_type *accept_number(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    if (type->kind == HR_TYPE_DECIMAL) {
        type = hr_arithmetic_decimal(site, type);
    } else if (hr_type_is_integer(type)) {
        type = hr_type_of(type->kind == HR_TYPE_UINT64 ? HR_TYPE_UINT64 : HR_TYPE_INT64);
    } else if (hr_type_storage(type) == HR_STORAGE_F32) {
        type = hr_type_of(HR_TYPE_FLOAT32);
    } else {
        return hr_site_accept(site, 0, 'd') ? hr_type_of(HR_TYPE_FLOAT64) : NULL;
    }
    return hr_site_cast(site, 0, type) ? type : NULL;
}

static const hr_expr *bind_round(hr_site *site) {
    const rounding mode = (rounding)site->function->variant;
    // As in DuckDB, floor and ceil of an integer are doubles.
    if ((mode == ROUND_DOWN || mode == ROUND_UP) && hr_type_is_integer(hr_site_type(site, 0))) {
        return hr_site_accept(site, 0, 'd') ? site->arguments[0] : NULL;
    }
    const hr_type *type = accept_number(site);
    if (type == NULL) {
        return NULL;
    }
    if (type->kind == HR_TYPE_DECIMAL) {
        // The scale stays as it is when the digits are not known yet.
        int64_t digits = site->count == 1 ? 0 : type->scale;
        if (site->count == 2 && hr_node_is_value(site->arguments[1])) {
            digits = *(const int64_t *)site->arguments[1]->value.data;
        }
        const int32_t scale = (int32_t)HR_MIN(HR_MAX(digits, 0), type->scale);
        const int32_t precision = type->precision + (scale == type->scale); // Room for a carry.
        type = hr_type_decimal(site->builder->arena, HR_MIN(precision, HR_DECIMAL_DIGITS_MAX),
                               scale, site->builder->err);
    }
    const bool real = hr_type_is_float(hr_site_type(site, 0));
    const bool loops = site->count == 1 && hr_site_type(site, 0)->kind == HR_TYPE_FLOAT64;
    return hr_site_finish(site, type,
                          (hr_routine){.row = real ? round_float : round_exact,
                                       .loop = loops ? round_all_f64 : NULL});
}

static hr_status absolute(hr_call *call, uint32_t row) {
    if (call->arguments[0].storage == HR_STORAGE_F32) {
        HR_RESULT(call, float, row) = fabsf(HR_ARGUMENT(call, float, 0, row));
        return HR_OK;
    }
    if (call->arguments[0].storage == HR_STORAGE_F64) {
        HR_RESULT(call, double, row) = fabs(HR_ARGUMENT(call, double, 0, row));
        return HR_OK;
    }
    const hr_i128 value = hr_call_key(call, 0, row);
    return value < -HR_I128_MAX ? hr_call_overflow(call, row)
                                : hr_call_return_exact(call, row, value < 0 ? -value : value);
}

static bool absolute_i64(const hr_call *call) {
    const uint64_t *in = call->arguments[0].data;
    uint64_t *restrict out = call->out;
    uint64_t signs = 0;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const uint64_t sign = -(in[row] >> 63);
        out[row] = (in[row] ^ sign) - sign;
        signs |= out[row];
    }
    return signs >> 63 == 0;
}

static const hr_expr *bind_abs(hr_site *site) {
    const hr_type *type = accept_number(site);
    if (type == NULL) {
        return NULL;
    }
    return hr_site_finish(
        site, type,
        (hr_routine){.row = absolute, .loop = type->kind == HR_TYPE_INT64 ? absolute_i64 : NULL});
}

static hr_status sign(hr_call *call, uint32_t row) {
    const double value = HR_ARGUMENT(call, double, 0, row);
    HR_RESULT(call, int64_t, row) = (value > 0) - (value < 0);
    return HR_OK;
}

// In the argument's own width, which a negative number shows.
static hr_status count_bits(hr_call *call, uint32_t row) {
    const size_t unused_bits = 128 - 8 * hr_storage_bytes(call->arguments[0].storage);
    const hr_u128 bits = (hr_u128)hr_call_key(call, 0, row) << unused_bits;
    HR_RESULT(call, int64_t, row) =
        __builtin_popcountll((uint64_t)bits) + __builtin_popcountll((uint64_t)(bits >> 64));
    return HR_OK;
}

// An integer keeps its own width, even as the decimal that stands for one of 128 bits.
static bool accept_bits(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    const bool is_huge = type->kind == HR_TYPE_DECIMAL && type->scale == 0 &&
                         type->precision == HR_DECIMAL_DIGITS_MAX && type->bit_width != 256;
    return hr_type_is_integer(type) || is_huge || hr_site_accept(site, 0, 'i');
}

static const hr_expr *bind_bit_count(hr_site *site) {
    return accept_bits(site)
               ? hr_site_finish(site, hr_type_of(HR_TYPE_INT64), (hr_routine){.row = count_bits})
               : NULL;
}

// The variant says whether the least common multiple is wanted instead.
static hr_status common_divisor(hr_call *call, uint32_t row) {
    const hr_i128 a = hr_call_key(call, 0, row);
    const hr_i128 b = hr_call_key(call, 1, row);
    hr_i128 result = a;
    for (hr_i128 other = b; other != 0;) {
        const hr_i128 rest = result % other;
        result = other;
        other = rest;
    }
    result = call->expr->function->variant && result != 0 ? a / result * b : result;
    return hr_call_return_exact(call, row, result < 0 ? -result : result);
}

// n! with one argument, and with two the ways to choose k of n.
static hr_status count_ways(hr_call *call, uint32_t row) {
    const int64_t n = HR_ARGUMENT(call, int64_t, 0, row);
    const bool chooses = call->argument_count == 2;
    const int64_t k = chooses ? HR_ARGUMENT(call, int64_t, 1, row) : n;
    if (n < 0 || k < 0) {
        return hr_call_fail(call, row, "fails: it takes no negative number");
    }
    hr_i128 ways = k <= n;
    // Each step but the first at least doubles it, so overflow comes soon.
    for (int64_t i = 1; i <= (chooses ? HR_MIN(k, n - k) : n); i++) {
        const hr_i128 factor = chooses ? n - i + 1 : i;
        const hr_i128 divisor = chooses ? i : 1;
        hr_i128 whole;
        if (__builtin_mul_overflow(ways / divisor, factor, &whole) ||
            __builtin_add_overflow(whole, ways % divisor * factor / divisor, &ways)) {
            return hr_call_overflow(call, row);
        }
    }
    return hr_call_return_exact(call, row, ways);
}

static const hr_expr *bind_ways(hr_site *site) {
    return hr_site_finish(
        site, hr_type_decimal(site->builder->arena, HR_DECIMAL_DIGITS_MAX, 0, site->builder->err),
        (hr_routine){.row = count_ways});
}

static hr_status invert_bits(hr_call *call, uint32_t row) {
    const size_t width_bytes = hr_storage_bytes(call->arguments[0].storage);
    if (call->expr->type->kind == HR_TYPE_DECIMAL) {
        return hr_call_return_exact(call, row, ~hr_call_key(call, 0, row));
    }
    const uint64_t bits = ~(uint64_t)hr_call_key(call, 0, row);
    memcpy((char *)call->out + row * width_bytes, &bits, width_bytes);
    return HR_OK;
}

static const hr_expr *bind_invert_bits(hr_site *site) {
    return accept_bits(site)
               ? hr_site_finish(site, hr_site_type(site, 0), (hr_routine){.row = invert_bits})
               : NULL;
}

#define REAL(name, signature, ...)                                                                 \
    {                                                                                              \
        name, signature ":d", .loop = apply_real, .detail = &(const real_function) {               \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

const hr_function hr_math_functions[] = {
    /// # numbers
    /// `round(x[, digits])`: The nearest number with so many decimals, where halves round away from
    ///   zero. Negative digits round to tens, hundreds and so on.
    {"round", ".?i", .bind = bind_round, .variant = ROUND_NEAREST},
    /// `round_even(x[, digits])`: Like `round`, but halves round to an even digit.
    {"round_even", ".?i", .bind = bind_round, .variant = ROUND_HALF_TO_EVEN},
    /// `trunc(x[, digits])`: Like `round`, but always towards zero.
    {"trunc", ".?i", .bind = bind_round, .variant = ROUND_TO_ZERO},
    /// `floor(x)`, `ceil(x)`: The number rounded down or up.
    {"floor", ".", .bind = bind_round, .variant = ROUND_DOWN},
    {"ceil", ".", .bind = bind_round, .variant = ROUND_UP},
    /// `abs(x)`, `sign(x)`: The absolute value, and the sign as -1, 0 or 1.
    {"abs", ".", .bind = bind_abs},
    {"sign", "d:i", .row = sign},
    /// `signbit(x)`: Whether a float's sign bit is set, as it is for `-0.0` and may be for NaN.
    {"signbit", "d:b", .row = sign_bit},
    /// `isnan(x)`, `isinf(x)`, `isfinite(x)`: Whether the number is NaN, infinite, or neither.
    {"isnan", "d:b", .row = classify, .variant = FP_NAN},
    {"isinf", ".", .bind = bind_classify, .variant = FP_INFINITE},
    {"isfinite", ".", .bind = bind_classify, .variant = FP_NORMAL},
    /// `bit_count(n)`: The number of bits that are set.
    {"bit_count", ".", .bind = bind_bit_count},
    /// `gcd(a, b)`, `lcm(a, b)`: The greatest common divisor, and the least common multiple.
    {"gcd", "ii:i", .row = common_divisor, .variant = false},
    {"lcm", "ii:i", .row = common_divisor, .variant = true},
    /// # arithmetic
    /// `~a`, `bit_not(a)`: The integer with every bit inverted.
    {"bit_not", ".", .bind = bind_invert_bits},
    /// # numbers
    /// `factorial(n)`, `binom(n, k)`: The factorial, and the number of ways to choose `k` out of
    ///   `n`.
    {"factorial", "i", .bind = bind_ways},
    {"binom", "ii", .bind = bind_ways},
    /// # floats
    /// `pi()`: The constant 3.14159...
    {"pi", "", .bind = bind_pi},
    /// `sqrt(x)`, `cbrt(x)`: The square root and the cube root.
    REAL("sqrt", "d", .of_one = sqrt),
    REAL("cbrt", "d", .of_one = cbrt),
    /// `exp(x)`, `ln(x)`: The exponential, and the natural logarithm.
    REAL("exp", "d", .of_one = exp),
    REAL("ln", "d", .of_one = log),
    /// `log([base, ]x)`, `log2(x)`, `log10(x)`: The logarithm, by default to base 10.
    REAL("log", "d?d", .of_one = log10, .of_two = log_to_base),
    REAL("log2", "d", .of_one = log2),
    REAL("log10", "d", .of_one = log10),
    /// `pow(x, y)`, `x ^ y`: The power.
    REAL("pow", "dd", .of_two = pow),
    /// `sin(x)`, `cos`, `tan`, `cot`, `asin`, `acos`, `atan`, `atan2(y, x)`: The trigonometric
    ///   functions and their inverses, in radians.
    REAL("sin", "d", .of_one = sin),
    REAL("cos", "d", .of_one = cos),
    REAL("tan", "d", .of_one = tan),
    REAL("asin", "d", .of_one = asin),
    REAL("acos", "d", .of_one = acos),
    REAL("atan", "d", .of_one = atan),
    REAL("atan2", "dd", .of_two = atan2),
    /// `sinh(x)`, `cosh`, `tanh`, `asinh`, `acosh`, `atanh`: The hyperbolic functions and their
    ///   inverses.
    REAL("sinh", "d", .of_one = sinh),
    REAL("cosh", "d", .of_one = cosh),
    REAL("tanh", "d", .of_one = tanh),
    REAL("cot", "d", .of_one = cotangent),
    REAL("asinh", "d", .of_one = asinh),
    REAL("acosh", "d", .of_one = acosh),
    REAL("atanh", "d", .of_one = atanh),
    /// `gamma(x)`, `lgamma(x)`: The gamma function, and its logarithm.
    REAL("gamma", "d", .of_one = tgamma),
    REAL("lgamma", "d", .of_one = log_gamma),
    /// `even(x)`: The number rounded away from zero to an even number.
    REAL("even", "d", .of_one = away_to_even),
    /// `nextafter(x, y)`: The next float after `x`, in the direction of `y`.
    REAL("nextafter", "dd", .of_two = nextafter),
    /// `fdiv(a, b)`, `fmod(a, b)`: The quotient rounded down, and its remainder.
    REAL("fdiv", "dd", .of_two = floor_quotient),
    REAL("fmod", "dd", .of_two = floor_remainder),
    /// `degrees(x)`, `radians(x)`: An angle converted from radians, or to them.
    REAL("degrees", "d", .of_one = to_degrees),
    REAL("radians", "d", .of_one = to_radians),
    {0},
};
