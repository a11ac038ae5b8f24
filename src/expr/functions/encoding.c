// Strings spelt another way: in hexadecimal, binary or base64, for URLs, or for regular
// expressions.
#include <nettle/base64.h>

#include "expr/function.h"
#include "expr/functions/spelling.h"
#include "expr/typing.h"
#include "text/format.h"
#include "text/parse.h"
#include "text/utf8.h"

static void append_hex(hr_buffer *out, char byte) {
    hr_buffer_append_byte(out, HR_UPPER_HEX_DIGITS[(uint8_t)byte / 16]);
    hr_buffer_append_byte(out, HR_UPPER_HEX_DIGITS[(uint8_t)byte % 16]);
}

// For this and the next three, the variant is the number of bits in a digit.
static hr_status digits_of_bytes(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const int bits = call->expr->function->variant;
    for (size_t at = 0; at < text.size; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        for (int shift = 8 - bits; shift >= 0; shift -= bits) {
            hr_buffer_append_byte(
                call->text,
                HR_UPPER_HEX_DIGITS[(uint8_t)text.data[at] >> shift & ((1 << bits) - 1)]);
        }
    }
    return hr_call_return_text(call, row);
}

static hr_status digits_of_integer(hr_call *call, uint32_t row) {
    const hr_u128 value = (hr_u128)hr_call_key(call, 0, row);
    hr_append_in_base(call->text,
                      call->arguments->storage == HR_STORAGE_I128 ? value : (uint64_t)value,
                      1U << call->expr->function->variant, 1, true);
    return hr_call_return_text(call, row);
}

static const hr_expr *bind_digits(hr_site *site) {
    const hr_type *type = hr_site_type(site, 0);
    const bool integer =
        hr_type_is_integer(type) || (hr_type_storage(type) == HR_STORAGE_I128 && type->scale == 0);
    return integer || type->kind == HR_TYPE_BINARY || hr_site_accept(site, 0, 's')
               ? hr_site_finish(site, hr_type_of(HR_TYPE_STRING),
                                (hr_routine){.row = integer ? digits_of_integer : digits_of_bytes})
               : NULL;
}

// The first byte takes the digits that are left over.
static hr_status bytes_of_digits(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    const int bits = call->expr->function->variant;
    int byte = 0;
    for (size_t at = 0; at < text.size; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        const int digit = hr_hex_digit(text.data[at]);
        if (digit < 0 || digit >> bits != 0) {
            return hr_call_fail(call, row, "fails: the text has a character that is not a digit");
        }
        byte = byte << bits | digit;
        if ((text.size - 1 - at) % (size_t)(8 / bits) == 0) {
            hr_buffer_append_byte(call->text, (char)byte);
            byte = 0;
        }
    }
    return hr_call_return_text(call, row);
}

static hr_status to_base(hr_call *call, uint32_t row) {
    const int64_t value = HR_ARGUMENT(call, int64_t, 0, row);
    const int64_t base = HR_ARGUMENT(call, int64_t, 1, row);
    const int64_t length = call->argument_count == 3 ? HR_ARGUMENT(call, int64_t, 2, row) : 0;
    if (value < 0 || base < 2 || base > 36 || length < 0 || length > 64) {
        return hr_call_fail(
            call, row, "fails: it takes a number from 0, a base from 2 to 36 and a length to 64");
    }
    hr_append_in_base(call->text, (hr_u128)value, (unsigned)base, (size_t)length, true);
    return hr_call_return_text(call, row);
}

static hr_status to_base64(hr_call *call, uint32_t row) {
    const hr_bytes bytes = HR_ARGUMENT(call, hr_bytes, 0, row);
    for (size_t at = 0; at < bytes.size; at += 3 * HR_CHECKPOINT_WORK) {
        const size_t size = HR_MIN(bytes.size - at, 3 * HR_CHECKPOINT_WORK);
        char *text = hr_buffer_extend(call->text, BASE64_ENCODE_RAW_LENGTH(size));
        HR_TRY(hr_buffer_check(call->text, call->err));
        base64_encode_raw(text, size, (const uint8_t *)bytes.data + at);
        HR_TRY(hr_checkpoint(size, call->err));
    }
    return hr_call_return_text(call, row);
}

static hr_status from_base64(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    int count = 0;
    for (size_t at = 0; at < text.size && count >= 0; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        uint8_t byte;
        count = base64_decode_single(&decoder, &byte, text.data[at]);
        if (count > 0) {
            hr_buffer_append_byte(call->text, (char)byte);
        }
    }
    return count >= 0 && base64_decode_final(&decoder)
               ? hr_call_return_text(call, row)
               : hr_call_fail(call, row, "fails: the text is not base64");
}

static hr_status keep_bytes(hr_call *call, uint32_t row) {
    const hr_bytes bytes = HR_ARGUMENT(call, hr_bytes, 0, row);
    HR_RESULT(call, hr_bytes, row) = bytes;
    return call->expr->type->kind == HR_TYPE_BINARY || hr_utf8_is_valid(bytes.data, bytes.size)
               ? HR_OK
               : hr_call_fail(call, row, "fails: the bytes are not valid UTF-8");
}

static bool is_word_byte(char byte) {
    return hr_is_letter(byte) || hr_is_digit(byte) || byte == '_';
}

static hr_status url_encode(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    for (size_t at = 0; at < text.size; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        const char byte = text.data[at];
        if (is_word_byte(byte) || byte == '-' || byte == '.' || byte == '~') {
            hr_buffer_append_byte(call->text, byte);
        } else {
            hr_buffer_append_byte(call->text, '%');
            append_hex(call->text, byte);
        }
    }
    return hr_call_return_text(call, row);
}

// A percent sign that starts no escape stays as it is, and so does a plus.
static hr_status url_decode(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    for (size_t at = 0; at < text.size; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        const int byte =
            text.data[at] == '%' && text.size - at > 2 ? hr_hex_byte(text.data + at + 1) : -1;
        hr_buffer_append_byte(call->text, (char)(byte >= 0 ? byte : text.data[at]));
        at += byte >= 0 ? 2 : 0;
    }
    HR_TRY(hr_buffer_check(call->text, call->err));
    return text.size == 0 || hr_utf8_is_valid(call->text->data, call->text->size)
               ? hr_call_return_text(call, row)
               : hr_call_fail(call, row, "fails: the result is not valid UTF-8");
}

static hr_status regexp_escape(hr_call *call, uint32_t row) {
    const hr_bytes text = HR_ARGUMENT(call, hr_bytes, 0, row);
    for (size_t at = 0; at < text.size; at++) {
        HR_TRY(hr_checkpoint(1, call->err));
        const char byte = text.data[at];
        if (byte == '\0') {
            hr_buffer_append_text(call->text, "\\x00");
            continue;
        }
        if ((uint8_t)byte < 0x80 && !is_word_byte(byte)) {
            hr_buffer_append_byte(call->text, '\\');
        }
        hr_buffer_append_byte(call->text, byte);
    }
    return hr_call_return_text(call, row);
}

const hr_function hr_encoding_functions[] = {
    /// # encodings
    /// `hex(x)`, `bin(x)`: An integer, or the bytes of a string or binary value, in base 16 or base
    ///   2.
    {"hex", ".", .bind = bind_digits, .variant = 4},
    {"bin", ".", .bind = bind_digits, .variant = 1},
    /// `unhex(s)`, `unbin(s)`: The binary value that such digits spell.
    {"unhex", "s:B", .row = bytes_of_digits, .variant = 4},
    {"unbin", "s:B", .row = bytes_of_digits, .variant = 1},
    /// `to_base(n, base[, length])`: An integer in that base, padded with zeros to the length.
    {"to_base", "ii?i:s", .row = to_base},
    /// `to_base64(b)`, `from_base64(s)`: A binary value as base64, and back.
    {"to_base64", "B:s", .row = to_base64},
    {"from_base64", "s:B", .row = from_base64},
    /// `encode(s)`, `decode(b)`: A string as its UTF-8 bytes, and back.
    {"encode", "s:B", .row = keep_bytes},
    {"decode", "B:s", .row = keep_bytes},
    /// `url_encode(s)`, `url_decode(s)`: A string with percent escapes, and back. Decoding leaves a
    ///   `+` as it is.
    {"url_encode", "s:s", .row = url_encode},
    {"url_decode", "s:s", .row = url_decode},
    /// # regular expressions
    /// `regexp_escape(s)`: A pattern that matches exactly `s`.
    {"regexp_escape", "s:s", .row = regexp_escape},
    {0},
};
