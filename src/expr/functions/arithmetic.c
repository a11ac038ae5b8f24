// Arithmetic on numbers. Integers are computed in 64 bits and decimals in 128: exactly, or not at
// all.
#include "expr/functions/arithmetic.h"

#include "expr/divider.h"
#include "expr/node.h"
#include "expr/typing.h"
#include "kernel/kernel.h"

static hr_arithmetic operator_of(const hr_call *call) {
    return (hr_arithmetic)call->expr->function->variant;
}

static hr_status fail_zero_divisor(const hr_call *call, uint32_t row) {
    return hr_call_fail(call, row, "is a division by zero; nullif(divisor, 0) would give null");
}

static hr_status compute_exact(hr_call *call, uint32_t row) {
    const bool unary = call->argument_count == 1;
    const hr_i128 a = unary ? 0 : hr_call_key(call, 0, row);
    const hr_i128 b = hr_call_key(call, unary ? 0 : 1, row);
    hr_i128 result = 0;
    bool overflow;
    switch (operator_of(call)) {
    case HR_ADD:
        overflow = __builtin_add_overflow(a, b, &result);
        break;
    case HR_SUBTRACT:
        overflow = __builtin_sub_overflow(a, b, &result);
        break;
    case HR_MULTIPLY:
        overflow = __builtin_mul_overflow(a, b, &result);
        break;
    default:
        if (b == 0) {
            return fail_zero_divisor(call, row);
        }
        overflow = a < -HR_I128_MAX;
        if (!overflow) {
            result = operator_of(call) == HR_REMAINDER ? a % b : a / b;
        }
    }
    return overflow ? hr_call_overflow(call, row) : hr_call_return_exact(call, row, result);
}

// Sums wrap as unsigned, and have overflowed where their sign is one that the operands rule out.
static bool add_i64(const hr_call *call) {
    const uint64_t *a = call->arguments[0].data;
    const uint64_t *b = call->arguments[1].data;
    uint64_t *restrict out = call->out;
    uint64_t overflow = 0;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        out[row] = a[row] + b[row];
        overflow |= (out[row] ^ a[row]) & (out[row] ^ b[row]);
    }
    return overflow >> 63 == 0;
}

static bool subtract_i64(const hr_call *call) {
    const uint64_t *a = call->arguments[0].data;
    const uint64_t *b = call->arguments[1].data;
    uint64_t *restrict out = call->out;
    uint64_t overflow = 0;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        out[row] = a[row] - b[row];
        overflow |= (a[row] ^ b[row]) & (out[row] ^ a[row]);
    }
    return overflow >> 63 == 0;
}

static bool multiply_i64(const hr_call *call) {
    const int64_t *a = call->arguments[0].data;
    const int64_t *b = call->arguments[1].data;
    int64_t *restrict out = call->out;
    bool overflow = false;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        overflow |= __builtin_mul_overflow(a[row], b[row], &out[row]);
    }
    return !overflow;
}

static bool divide_i64(const hr_call *call) {
    const int64_t *a = call->arguments[0].data;
    const int64_t *b = call->arguments[1].data;
    const bool remainder = operator_of(call) == HR_REMAINDER;
    int64_t *restrict out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        if (b[row] == 0 || a[row] == INT64_MIN) {
            return false;
        }
        out[row] = remainder ? a[row] % b[row] : a[row] / b[row];
    }
    return true;
}

// SQL's division rounds towards zero, so a negative value with a rest gives one back.
static bool divide_i64_by_constant(const hr_call *call) {
    const hr_divider divider = *(const hr_divider *)call->state;
    const int64_t *in = call->arguments[0].data;
    const bool remainder = operator_of(call) == HR_REMAINDER;
    int64_t *restrict out = call->out;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const int64_t floor = hr_divider_floor(divider, in[row]);
        const int64_t rest = hr_divider_rest(divider, in[row], floor);
        const int64_t short_by = (in[row] < 0) & (rest != 0);
        out[row] = remainder ? rest - (divider.divisor & -short_by) : floor + short_by;
    }
    return true;
}

static bool compute_u64(const hr_call *call) {
    const uint64_t *a = call->arguments[0].data;
    const uint64_t *b = call->arguments[1].data;
    const hr_arithmetic operation = operator_of(call);
    uint64_t *restrict out = call->out;
    bool failed = false;
    for (uint32_t row = 0, count = call->count; row < count && !failed; row++) {
        if (operation == HR_ADD) {
            failed = __builtin_add_overflow(a[row], b[row], &out[row]);
        } else if (operation == HR_SUBTRACT) {
            failed = __builtin_sub_overflow(a[row], b[row], &out[row]);
        } else if (operation == HR_MULTIPLY) {
            failed = __builtin_mul_overflow(a[row], b[row], &out[row]);
        } else if (b[row] != 0) {
            out[row] = operation == HR_REMAINDER ? a[row] % b[row] : a[row] / b[row];
        } else {
            failed = true;
        }
    }
    return !failed;
}

// Most decimals fit 64 bits, and then nothing overflows 128, or the precision worked out for them.
static bool compute_small_decimals(const hr_call *call) {
    const hr_i128 *a = call->arguments[0].data;
    const hr_i128 *b = call->arguments[1].data;
    const hr_arithmetic operation = operator_of(call);
    hr_i128 *restrict out = call->out;
    const hr_kernel_set *kernels = hr_kernels();
    hr_decimal_kernel *compute_tiny = operation == HR_ADD        ? kernels->add_decimals
                                      : operation == HR_SUBTRACT ? kernels->subtract_decimals
                                                                 : kernels->multiply_decimals;
    uint32_t row = compute_tiny(a, b, call->count, out);
    bool small = true;
    for (const uint32_t count = call->count; row < count; row++) {
        const hr_i128 left = (int64_t)a[row];
        const hr_i128 right = (int64_t)b[row];
        small &= (left == a[row]) & (right == b[row]);
        out[row] = operation == HR_ADD        ? left + right
                   : operation == HR_SUBTRACT ? left - right
                                              : left * right;
    }
    return small;
}

#define HR_T float
#define HR_NAME compute_f32
#include "expr/functions/arithmetic.inc"
#define HR_T double
#define HR_NAME compute_f64
#include "expr/functions/arithmetic.inc"

static hr_status divide_whole_f64(hr_call *call, uint32_t row) {
    const double divisor = HR_ARGUMENT(call, double, 1, row);
    HR_RESULT(call, double, row) = HR_ARGUMENT(call, double, 0, row) / divisor;
    return divisor == 0 ? fail_zero_divisor(call, row) : HR_OK;
}

static const hr_expr *bind_floats(hr_site *site, hr_type_kind kind) {
    if (!hr_site_cast_all(site, hr_type_of(kind))) {
        return NULL;
    }
    hr_routine routine = {.loop = kind == HR_TYPE_FLOAT32 ? compute_f32 : compute_f64};
    if (site->function->variant == HR_DIVIDE_WHOLE) {
        routine = (hr_routine){.row = divide_whole_f64};
    }
    return hr_site_finish(site, hr_type_of(kind), routine);
}

static bool is_never_negative(const hr_expr *integer) {
    return hr_type_is_unsigned(integer->type) ||
           (integer->literal && hr_key_at(integer->value.storage, integer->value.data, 0) >= 0);
}

static const hr_expr *bind_integers(hr_site *site) {
    const hr_arithmetic operation = (hr_arithmetic)site->function->variant;
    const uint32_t last = site->count - 1;
    hr_routine routine = {.row = compute_exact};
    if (hr_site_type(site, 0)->kind == HR_TYPE_UINT64 ||
        hr_site_type(site, last)->kind == HR_TYPE_UINT64) {
        if (last == 0 || !is_never_negative(site->arguments[0]) ||
            !is_never_negative(site->arguments[1])) {
            hr_expr_builder *builder = site->builder;
            return hr_site_finish(
                site, hr_type_decimal(builder->arena, HR_DECIMAL_DIGITS_MAX, 0, builder->err),
                routine);
        }
        routine.loop = compute_u64;
        const hr_type *type = hr_type_of(HR_TYPE_UINT64);
        return hr_site_cast_all(site, type) ? hr_site_finish(site, type, routine) : NULL;
    }
    const hr_type *type = hr_type_of(HR_TYPE_INT64);
    if (!hr_site_cast_all(site, type)) {
        return NULL;
    }
    const hr_expr *divisor = site->arguments[last];
    if (operation > HR_DIVIDE && hr_node_is_value(divisor) &&
        *(const int64_t *)divisor->value.data > 0) {
        const hr_divider divider = hr_divider_make(*(const int64_t *)divisor->value.data);
        routine = (hr_routine){.loop = divide_i64_by_constant, .operand_count = 1};
        return hr_site_finish_with(site, type, routine, &divider, sizeof divider);
    }
    if (last == 1) {
        routine.loop = operation == HR_ADD        ? add_i64
                       : operation == HR_SUBTRACT ? subtract_i64
                       : operation == HR_MULTIPLY ? multiply_i64
                                                  : divide_i64;
    }
    return hr_site_finish(site, type, routine);
}

static const hr_type *decimal_of(hr_site *site, int64_t whole_digits, int64_t scale) {
    if (scale > HR_DECIMAL_DIGITS_MAX) {
        return hr_site_fail(site, HR_UNSUPPORTED,
                            "%s would need more than %d digits after the point; cast to double or "
                            "to a decimal with fewer",
                            site->function->name, HR_DECIMAL_DIGITS_MAX);
    }
    const int64_t precision = HR_MIN(HR_MAX(whole_digits, 0) + scale, HR_DECIMAL_DIGITS_MAX);
    return hr_type_decimal(site->builder->arena, (int32_t)precision, (int32_t)scale,
                           site->builder->err);
}

const hr_type *hr_arithmetic_decimal(hr_site *site, const hr_type *exact) {
    return decimal_of(site, hr_type_whole_digits(exact), HR_MAX(exact->scale, 0));
}

static const hr_expr *bind_decimals(hr_site *site) {
    const hr_arithmetic operation = (hr_arithmetic)site->function->variant;
    const hr_type *a = hr_arithmetic_decimal(site, hr_site_type(site, 0));
    const hr_type *b = hr_arithmetic_decimal(site, hr_site_type(site, site->count - 1));
    if (a == NULL || b == NULL) {
        return NULL;
    }
    const int64_t a_digits = hr_type_whole_digits(a);
    const int64_t b_digits = hr_type_whole_digits(b);
    const hr_type *type;
    if (operation == HR_MULTIPLY) {
        type = decimal_of(site, a_digits + b_digits, (int64_t)a->scale + b->scale);
    } else {
        const bool carries = operation != HR_REMAINDER && site->count == 2;
        type = decimal_of(site, HR_MAX(a_digits, b_digits) + carries, HR_MAX(a->scale, b->scale));
        a = b = type;
    }
    if (type == NULL || !hr_site_cast(site, 0, a) || !hr_site_cast(site, site->count - 1, b)) {
        return NULL;
    }
    const bool simple = site->count == 2 && operation <= HR_MULTIPLY;
    return hr_site_finish(
        site, type,
        (hr_routine){.row = compute_exact, .loop = simple ? compute_small_decimals : NULL});
}

// A null or a string literal beside a number is read as one.
static bool adopt_number(hr_site *site, uint32_t argument) {
    const hr_type *other = hr_site_type(site, site->count - 1 - argument);
    if (hr_site_type(site, argument)->kind == HR_TYPE_NULL) {
        return hr_site_cast(site, argument,
                            hr_type_is_numeric(other) ? other : hr_type_of(HR_TYPE_INT64));
    }
    const hr_expr *text = site->arguments[argument];
    if (hr_node_is_string_literal(text) && hr_type_is_numeric(other)) {
        text = hr_expr_number(site->builder, hr_node_bytes(text).data, text->position);
        site->arguments[argument] = text;
    }
    return text != NULL;
}

static bool are_whole(const hr_type *a, const hr_type *b) {
    return hr_type_is_exact(a) && hr_type_is_exact(b) && a->scale == 0 && b->scale == 0;
}

static bool is_temporal(const hr_type *type) {
    return hr_type_is_moment(type) || hr_type_is_span(type) || type->kind == HR_TYPE_TIME;
}

static const hr_expr *bind_arithmetic(hr_site *site) {
    const hr_arithmetic operation = (hr_arithmetic)site->function->variant;
    const uint32_t last = site->count - 1;
    if (is_temporal(hr_site_type(site, 0)) || is_temporal(hr_site_type(site, last))) {
        return hr_bind_temporal_arithmetic(site);
    }
    if (!adopt_number(site, 0) || !adopt_number(site, last)) {
        return NULL;
    }
    const hr_type *a = hr_site_type(site, 0);
    const hr_type *b = hr_site_type(site, last);
    if (!hr_type_is_numeric(a) || !hr_type_is_numeric(b)) {
        return hr_site_mismatch(site);
    }
    if (operation == HR_ADD && last == 0) {
        return site->arguments[0];
    }
    const bool integers = hr_type_is_integer(a) && hr_type_is_integer(b);
    if (operation == HR_DIVIDE || (operation == HR_DIVIDE_WHOLE && !are_whole(a, b)) ||
        a->kind == HR_TYPE_FLOAT64 || b->kind == HR_TYPE_FLOAT64) {
        return bind_floats(site, HR_TYPE_FLOAT64);
    }
    if (hr_type_is_float(a) || hr_type_is_float(b)) {
        return bind_floats(site, HR_TYPE_FLOAT32);
    }
    return integers ? bind_integers(site) : bind_decimals(site);
}

static const hr_function NEGATION = {"-", ".", .variant = HR_SUBTRACT, .spelling = "-$"};

static const hr_expr *bind_minus(hr_site *site) {
    site->function = site->count == 1 ? &NEGATION : site->function;
    return bind_arithmetic(site);
}

static hr_status compute_bits(hr_call *call, uint32_t row) {
    const hr_i128 a = hr_call_key(call, 0, row);
    const hr_i128 b = hr_call_key(call, 1, row);
    const int symbol = call->expr->function->variant;
    if (symbol == '<' || symbol == '>') {
        if (b < 0) {
            return hr_call_fail(call, row, "fails: a shift cannot be negative");
        }
        const int bits = call->expr->type->kind == HR_TYPE_DECIMAL ? 128 : 64;
        if (symbol == '>' || a == 0) {
            return hr_call_return_exact(call, row, b < bits ? a >> b : 0);
        }
        hr_i128 shifted;
        return b >= bits || __builtin_mul_overflow(a, (hr_u128)1 << b, &shifted)
                   ? hr_call_overflow(call, row)
                   : hr_call_return_exact(call, row, shifted);
    }
    return hr_call_return_exact(call, row, symbol == '&' ? a & b : symbol == '|' ? a | b : a ^ b);
}

static const hr_expr *bind_bits(hr_site *site) {
    if (!adopt_number(site, 0) || !adopt_number(site, 1)) {
        return NULL;
    }
    const hr_type *a = hr_site_type(site, 0);
    const hr_type *b = hr_site_type(site, 1);
    if (!are_whole(a, b)) {
        return hr_site_mismatch(site);
    }
    const bool shifts = site->function->variant == '<' || site->function->variant == '>';
    if (shifts && b->kind == HR_TYPE_DECIMAL && !hr_site_accept(site, 1, 'i')) {
        return NULL;
    }
    if (a->kind == HR_TYPE_DECIMAL || (b->kind == HR_TYPE_DECIMAL && !shifts)) {
        const hr_type *type = decimal_of(site, HR_DECIMAL_DIGITS_MAX, 0);
        return hr_site_cast_all(site, type)
                   ? hr_site_finish(site, type, (hr_routine){.row = compute_bits})
                   : NULL;
    }
    const bool wide = a->kind == HR_TYPE_UINT64 || (b->kind == HR_TYPE_UINT64 && !shifts);
    return hr_site_finish(site, hr_type_of(wide ? HR_TYPE_UINT64 : HR_TYPE_INT64),
                          (hr_routine){.row = compute_bits});
}

const hr_function hr_arithmetic_functions[] = {
    /// # arithmetic
    /// `a + b`, `a - b`, `a * b`, or `add(a, b)`, `subtract(a, b)`, `multiply(a, b)`: Integers give
    ///   an int64. Beside a uint64 they give a uint64, or a decimal(38, 0) if the other side is
    ///   signed. Decimals keep up to 38 digits.
    {"+", ".?.", .bind = bind_arithmetic, .variant = HR_ADD, .spelling = "$ + $",
     .is_strict = true},
    {"-", ".?.", .bind = bind_minus, .variant = HR_SUBTRACT, .spelling = "$ - $",
     .is_strict = true},
    {"*", "..", .bind = bind_arithmetic, .variant = HR_MULTIPLY, .spelling = "$ * $",
     .is_strict = true},
    /// `a / b`: The quotient as a float64, so `7 / 2` is 3.5.
    {"/", "..", .bind = bind_arithmetic, .variant = HR_DIVIDE, .spelling = "$ / $",
     .is_strict = true},
    /// `a // b`, `a % b`, or `divide(a, b)`, `mod(a, b)`: The quotient, which for integers is
    ///   rounded towards zero, and the remainder. An integer or decimal divisor of zero is an
    ///   error.
    {"//", "..", .bind = bind_arithmetic, .variant = HR_DIVIDE_WHOLE, .spelling = "$ // $",
     .is_strict = true},
    {"%", "..", .bind = bind_arithmetic, .variant = HR_REMAINDER, .spelling = "$ % $",
     .is_strict = true},
    /// `a & b`, `a | b`, `a << n`, `a >> n`, `xor(a, b)`: Bitwise operations on integers, including
    ///   those of over 64 bits.
    {"&", "..", .bind = bind_bits, .variant = '&', .spelling = "$ & $"},
    {"|", "..", .bind = bind_bits, .variant = '|', .spelling = "$ | $"},
    {"<<", "..", .bind = bind_bits, .variant = '<', .spelling = "$ << $"},
    {">>", "..", .bind = bind_bits, .variant = '>', .spelling = "$ >> $"},
    {"xor", "..", .bind = bind_bits, .variant = '^'},
    {0},
};
