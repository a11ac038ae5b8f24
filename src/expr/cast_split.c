// The first step of a cast from text to a list, map or struct: it cuts the text into the texts of
// the members, which are then cast in their turn. It reads what text/format.h writes, and
// strings that look like JSON.
#include <strings.h>

#include "expr/cast.h"
#include "expr/functions/list.h"
#include "expr/json.h"
#include "text/cursor.h"

static bool is_quote(char byte) {
    return byte == '\'' || byte == '"';
}

// Where a reader is among the quotes and brackets of one member.
typedef struct {
    char quote; // That which is open, or 0.
    size_t depth;
    bool is_broken; // A bracket was closed that had not been opened.
} nesting;

// Moves past one byte, or an escape. Outside brackets, it sets *plain to the byte that this stands
// for, or to NULL for a quote.
static void step(hr_text_cursor *in, nesting *state, const char **plain) {
    const char byte = *in->at;
    *plain = in->at++;
    if (byte == '\\' && in->at < in->end && (state->quote != 0 || is_quote(*in->at))) {
        *plain = in->at++;
    } else if (state->quote != 0 ? byte == state->quote : is_quote(byte)) {
        state->quote = (char)(state->quote != 0 ? 0 : byte);
        *plain = NULL;
    } else if (state->quote == 0 && (byte == '[' || byte == '{' || byte == '(')) {
        state->depth++;
    } else if (state->quote == 0 && (byte == ']' || byte == '}' || byte == ')')) {
        state->is_broken |= state->depth == 0;
        state->depth -= state->depth > 0;
    }
}

// Moves to the next `end` that is outside all quotes and brackets, or to the end of the text. False
// if one of those does not pair up.
static bool take_member(hr_text_cursor *in, char end, hr_bytes *out) {
    const char *start = in->at;
    nesting state = {0};
    for (const char *plain;
         in->at < in->end && (*in->at != end || state.quote != 0 || state.depth > 0);) {
        step(in, &state, &plain);
    }
    *out = hr_text_trim_space((hr_bytes){start, (size_t)(in->at - start)});
    return state.quote == 0 && state.depth == 0 && !state.is_broken;
}

// Takes the quotes and escapes out of a member, but for those inside its brackets. The data of a
// NULL that has no quotes becomes NULL.
static hr_status read_member(const hr_call *call, hr_bytes *member) {
    HR_TRY(hr_checkpoint(member->size + 1, call->err));
    if (hr_text_is_word(*member, "null")) {
        *member = (hr_bytes){0};
        return HR_OK;
    }
    if (memchr(member->data, '\'', member->size) == NULL &&
        memchr(member->data, '"', member->size) == NULL) {
        return HR_OK;
    }
    char *text = hr_arena_copy_text(call->arena, member->data, member->size, call->err);
    if (text == NULL) {
        return HR_NO_MEMORY;
    }
    size_t size = 0;
    nesting state = {0};
    for (hr_text_cursor in = {member->data, member->data + member->size}; in.at < in.end;) {
        const char *start = in.at;
        const char *plain;
        step(&in, &state, &plain);
        for (start = state.depth > 0 ? start : plain; start != NULL && start < in.at; start++) {
            text[size++] = *start;
        }
    }
    *member = (hr_bytes){text, size};
    return HR_OK;
}

// One row's text, between its outer brackets. Once it is found malformed, nothing more is read.
typedef struct {
    hr_call *call;
    hr_text_cursor in;
    bool has_more;
    bool is_malformed;
} reader;

// A key has `end` after it. A value has a comma, or is the last.
static hr_status next_member(reader *self, char end, hr_bytes *out) {
    const bool is_closed = take_member(&self->in, end, out);
    self->has_more = hr_take(&self->in, end);
    self->is_malformed |= !is_closed || (end != ',' && !self->has_more);
    return read_member(self->call, out);
}

static hr_status read_items(reader *self, bool has_keys) {
    while (self->has_more && !self->is_malformed) {
        hr_bytes member;
        if (has_keys) {
            HR_TRY(next_member(self, '=', &member));
            hr_list_add_piece(self->call, member);
        }
        HR_TRY(next_member(self, ',', &member));
        hr_list_add_piece(self->call, member);
    }
    return HR_OK;
}

// The count of the fields, if there is none of that name. The very name goes before another case.
static uint32_t find_field(const hr_type *type, hr_bytes name) {
    uint32_t found = type->field_count;
    for (uint32_t i = 0; name.data != NULL && i < type->field_count; i++) {
        const char *own = type->fields[i].name;
        if (strlen(own) == name.size && strncasecmp(own, name.data, name.size) == 0 &&
            (found == type->field_count || memcmp(own, name.data, name.size) == 0)) {
            found = i;
        }
    }
    return found;
}

// Adds a piece for every field of the type. Those that the text leaves out are null.
static hr_status read_fields(reader *self, bool has_names) {
    const hr_type *type = self->call->expr->type;
    hr_buffer *pieces = self->call->out;
    const size_t start = pieces->size;
    hr_buffer_append_repeated(pieces, 0, type->field_count * sizeof(hr_bytes));
    HR_TRY(hr_buffer_check(pieces, self->call->err));
    hr_buffer_append_repeated(self->call->text, 0, hr_bits_size(type->field_count));
    HR_TRY(hr_buffer_check(self->call->text, self->call->err));
    uint8_t *is_given = (uint8_t *)self->call->text->data;
    for (uint32_t field = 0; self->in.at < self->in.end && !self->is_malformed; field++) {
        hr_bytes member;
        if (has_names) {
            HR_TRY(next_member(self, ':', &member));
            HR_TRY(hr_checkpoint(type->field_count, self->call->err));
            field = find_field(type, member);
        }
        HR_TRY(next_member(self, ',', &member));
        if (field < type->field_count && !hr_bit_get(is_given, field)) {
            hr_bit_set(is_given, field);
            ((hr_bytes *)(pieces->data + start))[field] = member;
        } else {
            self->is_malformed = true;
        }
    }
    return HR_OK;
}

static bool is_bracketed(hr_bytes text, const char brackets[2]) {
    return text.size >= 2 && text.data[0] == brackets[0] && text.data[text.size - 1] == brackets[1];
}

static hr_status cut_members(hr_call *call, uint32_t row) {
    const hr_type_kind kind = call->expr->type->kind;
    const hr_bytes text = hr_text_trim_space(HR_ARGUMENT(call, hr_bytes, 0, row));
    const bool is_tuple = kind == HR_TYPE_STRUCT && is_bracketed(text, "()");
    hr_buffer *pieces = call->out;
    const size_t start = pieces->size;
    if (is_tuple || is_bracketed(text, kind == HR_TYPE_LIST ? "[]" : "{}")) {
        reader self = {.call = call,
                       .in = hr_text_cursor_over((hr_bytes){text.data + 1, text.size - 2})};
        self.has_more = self.in.at < self.in.end;
        HR_TRY(kind == HR_TYPE_STRUCT ? read_fields(&self, !is_tuple)
                                      : read_items(&self, kind == HR_TYPE_MAP));
        if (!self.is_malformed) {
            return HR_OK;
        }
    }
    pieces->size = start;
    if (call->expr->routine->null_on_failure) {
        return hr_call_return_null(call, row);
    }
    return hr_call_fail(call, row,
                        kind == HR_TYPE_LIST ? "fails: expected a list, as [a, b]"
                        : kind == HR_TYPE_MAP
                            ? "fails: expected a map, as {key=value}"
                            : "fails: expected fields that the type has, once each, as "
                              "{name: value} or (a, b)");
}

// Deals the pieces out to the fields of `count` structs. The pieces of one lie together, and one
// that `validity` says is null has none.
static hr_status deal_pieces(const hr_call *call, const hr_vector *pieces, uint32_t field_count,
                             const uint8_t *validity, uint32_t count, hr_vector *out) {
    hr_vector *fields = HR_NEW(call->arena, hr_vector, field_count, call->err);
    uint32_t *places = HR_NEW(call->arena, uint32_t, count, call->err);
    if (fields == NULL || places == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t field = 0; field < field_count; field++) {
        for (uint32_t i = 0, next = field; i < count; i++) {
            const bool is_valid = validity == NULL || hr_bit_get(validity, i);
            places[i] = is_valid ? next : HR_NO_ITEM;
            next += is_valid ? field_count : 0;
        }
        HR_TRY(
            hr_list_take(call, hr_type_of(HR_TYPE_STRING), pieces, places, count, &fields[field]));
    }
    *out = (hr_vector){.storage = HR_STORAGE_STRUCT,
                       .length = count,
                       .validity = validity,
                       .children = fields,
                       .child_count = field_count};
    return HR_OK;
}

hr_status hr_cast_split_text(hr_call *call, hr_vector *out) {
    const hr_type *type = call->expr->type;
    hr_vector lists;
    HR_TRY(hr_list_cut_rows(call, hr_cast_source(call)->is_json ? hr_cast_cut_json : cut_members,
                            &lists));
    if (type->kind == HR_TYPE_LIST) {
        *out = lists;
        return HR_OK;
    }
    if (type->kind == HR_TYPE_STRUCT) {
        return deal_pieces(call, lists.children, type->field_count, lists.validity, call->count,
                           out);
    }
    hr_list_entry *maps = HR_NEW(call->arena, hr_list_entry, call->count, call->err);
    if (maps == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t row = 0; row < call->count; row++) {
        const hr_list_entry pieces = ((const hr_list_entry *)lists.data)[row];
        maps[row] = (hr_list_entry){pieces.offset / 2, pieces.size / 2};
    }
    hr_vector entries;
    HR_TRY(deal_pieces(call, lists.children, 2, NULL, lists.children->length / 2, &entries));
    return hr_list_vector(call, maps, lists.validity, &entries, out);
}
