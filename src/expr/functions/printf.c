// printf and format: text from a template, in the syntax of C or of Python. Each reads a field of
// its template into one form, from which a value is written.
#include "expr/function.h"
#include "expr/functions/characters.h"
#include "expr/functions/spelling.h"
#include "text/cursor.h"
#include "text/format.h"

#define WIDTH_MAX 1000000
#define FLOAT_DIGITS_MAX 1100 // No double has more after the point.

typedef struct {
    uint32_t argument; // Among those of the call.
    hr_bytes fill;
    char align; // <, >, ^, = for after the sign, or NUL for that of the value's type.
    char sign;  // What goes before a number that is not negative, or NUL.
    bool has_prefix;
    int64_t width;
    int64_t precision; // Negative if there is none.
    char separator;    // Of thousands, or NUL.
    char type;         // Or NUL.
    int integer_bits;  // What %hd and %hhd cut an integer to, or 0.
} field;

typedef struct {
    hr_call *call;
    uint32_t row;
    bool is_printf;
    hr_text_cursor in;
    uint32_t next_argument;
    hr_buffer *body; // One value, without its sign, prefix or padding.
} writer;

static hr_status fail(const writer *to, const char *problem) {
    return hr_call_fail(to->call, to->row, problem);
}

static bool take_byte(hr_text_cursor *in, char wanted) {
    const bool found = in->at < in->end && *in->at == wanted;
    in->at += found;
    return found;
}

// The next byte if it is one of `bytes`, or else NUL.
static char take_one_of(hr_text_cursor *in, const char *bytes) {
    return (char)(hr_peek(in) != '\0' && strchr(bytes, hr_peek(in)) != NULL ? *in->at++ : '\0');
}

// The argument that the template names, or else 0. printf counts from 1, as in 2$, and format from
// 0.
static uint32_t take_argument(writer *to) {
    hr_text_cursor in = to->in;
    int64_t number;
    if (!hr_take_number(&in, 9, &number) || (to->is_printf && !take_byte(&in, '$'))) {
        return 0;
    }
    to->in = in;
    return (uint32_t)number + !to->is_printf;
}

static hr_status settle_argument(writer *to, uint32_t *argument) {
    *argument = *argument == 0 ? ++to->next_argument : *argument;
    return *argument < to->call->argument_count ? HR_OK
                                                : fail(to, "fails: there are too few values");
}

// A width or precision: digits, or an argument that holds it. Leaves *out if there is neither.
static hr_status take_count(writer *to, int64_t *out) {
    int64_t count = 0;
    if (take_byte(&to->in, to->is_printf ? '*' : '{')) {
        uint32_t argument = take_argument(to);
        HR_TRY(settle_argument(to, &argument));
        if (!hr_type_is_integer(to->call->expr->arguments[argument]->type) ||
            (!to->is_printf && !take_byte(&to->in, '}'))) {
            return fail(to, "fails: a width or precision must be an integer");
        }
        const hr_i128 value = hr_call_key(to->call, argument, to->row);
        count = (int64_t)HR_MAX(HR_MIN(value, WIDTH_MAX + 1), -WIDTH_MAX - 1);
    } else if (!hr_take_number(&to->in, 9, &count)) {
        return HR_OK;
    }
    *out = count;
    return count >= -WIDTH_MAX && count <= WIDTH_MAX
               ? HR_OK
               : fail(to, "fails: a width or precision is over a million");
}

// %[argument$][flags][width][.precision][length]type, after the percent sign.
static hr_status take_c_field(writer *to, field *out) {
    hr_text_cursor *in = &to->in;
    out->argument = take_argument(to);
    out->align = '>';
    for (char flag; (flag = take_one_of(in, "-+ 0#,'_")) != '\0';) {
        if (flag == '-' || (flag == '0' && out->align != '<')) {
            out->align = flag == '-' ? '<' : '=';
        } else if (flag == '+' || (flag == ' ' && out->sign == '\0')) {
            out->sign = flag;
        } else if (strchr(",'_", flag) != NULL) {
            out->separator = flag;
        }
        out->has_prefix |= flag == '#';
    }
    HR_TRY(take_count(to, &out->width));
    if (out->width < 0) {
        out->width = -out->width;
        out->align = '<';
    }
    if (take_byte(in, '.')) {
        HR_TRY(take_count(to, &out->precision));
        if (out->precision < 0 && hr_peek(in) == 'd') {
            out->separator = '.';
        }
        out->precision = HR_MAX(out->precision, 0);
    }
    for (char length; (length = take_one_of(in, "hljztL")) != '\0';) {
        out->integer_bits = length != 'h' ? 0 : out->integer_bits == 0 ? 16 : 8;
    }
    out->fill.data = out->align == '=' ? "0" : " ";
    out->type = take_one_of(in, "diuxXobBcsfFeEgGaA");
    return out->type != '\0' ? settle_argument(to, &out->argument)
                             : fail(to, "fails: a % must start a field such as %s, %d or %.2f");
}

// [[fill]align][sign][#][0][width][separator][.precision][type], after the colon.
static hr_status take_python_style(writer *to, field *out) {
    hr_text_cursor *in = &to->in;
    const hr_bytes rest = {in->at, (size_t)(in->end - in->at)};
    hr_text_cursor after = {in->at + HR_MIN(hr_character_end(rest, 0), rest.size), in->end};
    if (hr_peek(in) != '}' && (out->align = take_one_of(&after, "<>^=")) != '\0') {
        out->fill = (hr_bytes){in->at, (size_t)(after.at - 1 - in->at)};
        *in = after;
    } else {
        out->align = take_one_of(in, "<>^=");
    }
    out->sign = take_one_of(in, "+- ");
    out->sign = (char)(out->sign == '-' ? '\0' : out->sign);
    out->has_prefix = take_byte(in, '#');
    if (take_byte(in, '0')) {
        out->align = '=';
        out->fill = (hr_bytes){"0", 1};
    }
    HR_TRY(take_count(to, &out->width));
    out->separator = take_one_of(in, ",_'");
    if (take_byte(in, 't') && in->at < in->end && (uint8_t)*in->at < 0x80) {
        out->separator = *in->at++;
    }
    HR_TRY(take_byte(in, '.') ? take_count(to, &out->precision) : HR_OK);
    out->type = take_one_of(in, "dnxXobBcsfFeEgGaA");
    return HR_OK;
}

static hr_status take_python_field(writer *to, field *out) {
    out->argument = take_argument(to);
    HR_TRY(settle_argument(to, &out->argument));
    HR_TRY(take_byte(&to->in, ':') ? take_python_style(to, out) : HR_OK);
    return take_byte(&to->in, '}') ? HR_OK
                                   : fail(to, "fails: a { must start a field such as {} or {:.2f}");
}

// Writes `lead`, which is a sign and a prefix, and the body, whose first `digit_count` bytes take
// separators.
static hr_status write_padded(const writer *to, const field *style, const char *lead,
                              size_t digit_count) {
    HR_TRY(hr_buffer_check(to->body, to->call->err));
    hr_buffer *out = to->call->text;
    const hr_bytes body = {to->body->size > 0 ? to->body->data : "", to->body->size};
    const size_t separators =
        style->separator != '\0' && digit_count > 0 ? (digit_count - 1) / 3 : 0;
    const int64_t length = hr_character_count(body) + (int64_t)(strlen(lead) + separators);
    const int64_t missing = HR_MAX(style->width - length, 0);
    const int64_t before = style->align == '<' ? 0 : style->align == '^' ? missing / 2 : missing;
    hr_buffer_append_text(out, style->align == '=' ? lead : "");
    for (int64_t i = 0; i < before; i++) {
        hr_buffer_append(out, style->fill.data, style->fill.size);
    }
    hr_buffer_append_text(out, style->align == '=' ? "" : lead);
    for (size_t i = 0; i < digit_count; i++) {
        if (separators > 0 && i > 0 && (digit_count - i) % 3 == 0) {
            hr_buffer_append_byte(out, style->separator);
        }
        hr_buffer_append_byte(out, body.data[i]);
    }
    hr_buffer_append(out, body.data + digit_count, body.size - digit_count);
    for (int64_t i = before; i < missing; i++) {
        hr_buffer_append(out, style->fill.data, style->fill.size);
    }
    return hr_checkpoint((size_t)missing + body.size + 1, to->call->err);
}

static hr_status write_text(const writer *to, field style, hr_bytes text) {
    const size_t size = style.precision < 0 ? text.size : hr_characters_size(text, style.precision);
    hr_buffer_append(to->body, text.data, size);
    style.align = (char)(style.align == '\0' ? '<' : style.align);
    style.fill = style.align == '=' ? (hr_bytes){" ", 1} : style.fill;
    return write_padded(to, &style, "", 0);
}

static hr_status write_integer(const writer *to, const field *style, hr_i128 value) {
    const char type = hr_ascii_lower(style->type);
    const unsigned base = type == 'x' ? 16 : type == 'o' ? 8 : type == 'b' ? 2 : 10;
    const bool is_unsigned = to->is_printf && (type == 'u' || base != 10);
    if (style->integer_bits > 0) {
        const hr_i128 range = (hr_i128)1 << style->integer_bits;
        value &= range - 1;
        value -= !is_unsigned && value >= range / 2 ? range : 0;
    }
    value = is_unsigned && value < 0 ? (hr_i128)(uint64_t)value : value;
    char lead[4] = {(char)(value < 0 ? '-' : style->sign)};
    if (style->has_prefix && base != 10 && (value != 0 || !to->is_printf)) {
        memcpy(lead + strlen(lead), (char[]){'0', (char)(base == 8 ? '\0' : style->type)}, 2);
    }
    hr_append_in_base(to->body, value < 0 ? -(hr_u128)value : (hr_u128)value, base,
                      (size_t)HR_MAX(style->precision, 0), style->type == 'X');
    return write_padded(to, style, lead, to->body->size);
}

static void append_float(hr_buffer *out, char type, int precision, bool keeps_point, double size) {
    if (type == 'f') {
        hr_buffer_printf(out, keeps_point ? "%#.*f" : "%.*f", precision, size);
    } else if (type == 'e') {
        hr_buffer_printf(out, keeps_point ? "%#.*e" : "%.*e", precision, size);
    } else if (type == 'a') {
        hr_buffer_printf(out, "%.*a", precision, size);
    } else {
        hr_buffer_printf(out, keeps_point ? "%#.*g" : "%.*g", precision, size);
    }
}

static hr_status write_float(const writer *to, field style, double value) {
    hr_buffer *body = to->body;
    const char type = hr_ascii_lower(style.type);
    if (style.precision > FLOAT_DIGITS_MAX) {
        return fail(to, "fails: that precision is beyond the digits of any float");
    }
    if (type == '\0' && style.precision < 0) {
        hr_text_append_f64(body, fabs(value));
    } else {
        append_float(body, type, (int)style.precision,
                     style.has_prefix || (type == '\0' && fabs(value) >= 1), fabs(value));
    }
    HR_TRY(hr_buffer_check(body, to->call->err));
    size_t digit_count = 0;
    for (size_t i = 0; i < body->size; i++) {
        char *byte = &body->data[i];
        digit_count += digit_count == i && hr_is_digit(*byte);
        if (*byte == ',' || *byte == '.') { // The process's locale may have chosen either.
            *byte = style.separator == '.' ? ',' : '.';
        } else if (type != style.type && hr_is_letter(*byte)) {
            *byte = (char)(*byte - 'a' + 'A');
        }
    }
    // Without a type, a float does not look like an integer.
    if (type == '\0' && digit_count + 1 >= body->size && digit_count > 0) {
        hr_buffer_append_text(body, digit_count == body->size ? ".0" : "0");
    }
    style.fill = style.align == '=' && !isfinite(value) ? (hr_bytes){" ", 1} : style.fill;
    const char lead[] = {(char)(signbit(value) && !isnan(value) ? '-' : style.sign), '\0'};
    return write_padded(to, &style, lead, digit_count);
}

static hr_status write_value(const writer *to, const field *style) {
    const hr_call *call = to->call;
    const hr_storage storage = call->arguments[style->argument].storage;
    const bool takes_text = style->type == '\0' || style->type == 's';
    const bool wants_float = style->type != '\0' && strchr("fFeEgGaA", style->type) != NULL;
    to->body->size = 0;
    if (storage == HR_STORAGE_BYTES) {
        return takes_text
                   ? write_text(to, *style, HR_ARGUMENT(call, hr_bytes, style->argument, to->row))
                   : fail(to, "fails: a field for a number was given something else");
    }
    if (storage == HR_STORAGE_F64) {
        return wants_float || style->type == '\0'
                   ? write_float(to, *style, HR_ARGUMENT(call, double, style->argument, to->row))
                   : fail(to, "fails: a fraction needs a field of type f, e or g");
    }
    const hr_i128 value = hr_call_key(call, style->argument, to->row);
    if (storage == HR_STORAGE_BOOL && takes_text) {
        return write_text(to, *style, value ? (hr_bytes){"true", 4} : (hr_bytes){"false", 5});
    }
    if (style->type == 'c' && value >= 0 && value < 0x80) {
        return write_text(to, *style, (hr_bytes){&(char){(char)value}, 1});
    }
    return wants_float || style->type == 's' || style->type == 'c'
               ? fail(to, "fails: an integer needs a field of type d, x, o or b")
               : write_integer(to, style, value);
}

static hr_status write_template(writer *to) {
    const char opening = to->is_printf ? '%' : '{';
    while (to->in.at < to->in.end) {
        const char byte = *to->in.at++;
        const bool is_special = byte == opening || (byte == '}' && !to->is_printf);
        if (!is_special || take_byte(&to->in, byte)) {
            hr_buffer_append_byte(to->call->text, byte);
            HR_TRY(hr_checkpoint(1, to->call->err));
            continue;
        }
        if (byte != opening) {
            return fail(to, "fails: write }} for a brace that ends no field");
        }
        field style = {.fill = {" ", 1}, .precision = -1};
        HR_TRY(to->is_printf ? take_c_field(to, &style) : take_python_field(to, &style));
        HR_TRY(write_value(to, &style));
    }
    return hr_call_return_text(to->call, to->row);
}

static hr_status format_row(hr_call *call, uint32_t row) {
    const hr_bytes template = HR_ARGUMENT(call, hr_bytes, 0, row);
    writer to = {.call = call,
                 .row = row,
                 .is_printf = call->expr->function->variant,
                 .in = {template.data, template.data + template.size},
                 .body = hr_call_spare_buffer(call)};
    return to.body != NULL ? write_template(&to) : HR_NO_MEMORY;
}

static const hr_expr *bind_template(hr_site *site) {
    for (uint32_t i = 1; i < site->count; i++) {
        const hr_type *type = hr_site_type(site, i);
        // Integers beyond 64 bits are decimals of the most digits.
        const bool is_integer =
            hr_type_is_integer(type) || type->kind == HR_TYPE_BOOL ||
            (type->kind == HR_TYPE_DECIMAL && type->precision == HR_DECIMAL_DIGITS_MAX &&
             type->scale == 0 && hr_type_storage(type) == HR_STORAGE_I128);
        const hr_type_kind kind = hr_type_is_numeric(type) ? HR_TYPE_FLOAT64 : HR_TYPE_STRING;
        if (!is_integer && !hr_site_cast(site, i, hr_type_of(kind))) {
            return NULL;
        }
    }
    return hr_site_finish(site, hr_type_of(HR_TYPE_STRING), (hr_routine){.row = format_row});
}

// The variant says whether the syntax is C's.
const hr_function hr_printf_functions[] = {
    /// # formatting
    /// `printf(template, ...)`: The values in a template whose fields are as in C, such as `%-8s`
    ///   and `%,.2f`.
    {"printf", "s?.*", .bind = bind_template, .variant = true},
    /// `format(template, ...)`: The values in a template whose fields are as in Python, such as
    ///   `{}` and `{:>8.2f}`.
    {"format", "s?.*", .bind = bind_template, .variant = false},
    {0},
};
