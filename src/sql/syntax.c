#include "sql/syntax.h"

#include <stdlib.h>
#include <string.h>

#include "sql/match.h"

static const hr_token *tokens_end(const hr_syntax *syntax) {
    return syntax->tokens.items + syntax->tokens.count;
}

// The last token that starts at or before an offset, or else the first token.
static const hr_token *search(const hr_syntax *syntax, int32_t offset, bool in_parsed_text) {
    uint32_t low = 0;
    uint32_t high = syntax->tokens.count;
    while (high - low > 1) {
        const uint32_t middle = low + (high - low) / 2;
        const hr_token *token = &syntax->tokens.items[middle];
        if ((in_parsed_text ? token->parsed_start : token->start) <= offset) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return &syntax->tokens.items[low];
}

const hr_token *hr_syntax_token(const hr_syntax *syntax, int32_t location) {
    static const hr_token nowhere = {.kind = HR_TOKEN(NUL), .start = -1, .end = -1};
    return location < 0 ? &nowhere : search(syntax, location, true);
}

int32_t hr_syntax_position(const hr_syntax *syntax, int32_t location) {
    return hr_syntax_token(syntax, location)->start;
}

bool hr_syntax_is_written(const hr_syntax *syntax, int32_t location, const char *text) {
    return hr_token_is_written(hr_syntax_token(syntax, location), syntax->sql, text);
}

static int bracket_step(int kind) {
    return (kind == '(' || kind == '[') - (kind == ')' || kind == ']');
}

int32_t hr_syntax_find(const hr_syntax *syntax, int kind, int32_t position) {
    const hr_token *nested = NULL;
    int depth = 0;
    for (const hr_token *token = search(syntax, position, false); token < tokens_end(syntax);
         token++) {
        if (token->kind == kind && depth == 0) {
            return token->start;
        }
        if (token->kind == kind && nested == NULL) {
            nested = token;
        }
        depth = HR_MAX(0, depth + bracket_step(token->kind));
    }
    return nested != NULL ? nested->start : position;
}

// Every kind of node that has a location calls it that, so protobuf's own tables can find it.
int32_t hr_syntax_locate(const hr_syntax *syntax, const hr_ast *node) {
    while (node->node_case == HR_AST(A_INDIRECTION)) {
        node = node->a_indirection->arg;
    }
    const ProtobufCFieldDescriptor *member =
        protobuf_c_message_descriptor_get_field(node->base.descriptor, node->node_case);
    if (member == NULL) {
        return -1;
    }
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(member->descriptor, "location");
    if (field == NULL) {
        return -1;
    }
    const char *message;
    memcpy(&message, (const char *)node + member->offset, sizeof message);
    int32_t location;
    memcpy(&location, message + field->offset, sizeof location);
    if (location < 0 && node->node_case == HR_AST(TYPE_CAST)) { // As in DATE '2025-03-05'.
        location = node->type_cast->type_name->location;
    }
    return hr_syntax_position(syntax, location);
}

static const hr_token *next_bracket(const hr_syntax *syntax, int32_t location) {
    const hr_token *token = search(syntax, location, true);
    while (token + 1 < tokens_end(syntax) && token->kind != '(') {
        token++;
    }
    return token;
}

bool hr_syntax_same_brackets(const hr_syntax *syntax, int32_t first, int32_t second) {
    const hr_token *a = next_bracket(syntax, first);
    const hr_token *b = next_bracket(syntax, second);
    int depth = 0;
    do { // The statement has been parsed, so its brackets close.
        const int32_t size = a->end - a->start;
        if (a->kind != b->kind || size != b->end - b->start ||
            memcmp(syntax->sql + a->start, syntax->sql + b->start, (size_t)size) != 0) {
            return false;
        }
        depth += bracket_step(a->kind);
        a++;
        b++;
    } while (depth > 0);
    return true;
}

static const hr_token *marked_token(const hr_syntax *syntax, const char *parsed) {
    const unsigned long number = strtoul(parsed + 1, NULL, 10);
    HR_ASSERT(number < syntax->tokens.count);
    return &syntax->tokens.items[number];
}

hr_name hr_syntax_name(const hr_syntax *syntax, const char *parsed, int32_t position) {
    const bool is_marked = parsed[0] == HR_NAME_MARK;
    const hr_token *token =
        is_marked ? marked_token(syntax, parsed) : search(syntax, position, false);
    // A keyword, such as `day`, has no mark, since the grammar must see it as it is.
    while (!is_marked && (token->word == NULL || !hr_names_match(token->word, parsed))) {
        token++;
        HR_ASSERT(token < tokens_end(syntax));
    }
    return (hr_name){.text = token->word, .position = token->start};
}

const char *hr_syntax_word(const hr_syntax *syntax, const char *parsed) {
    return parsed[0] == HR_NAME_MARK ? marked_token(syntax, parsed)->word : parsed;
}

// At least SELECT and one token of the item come before `token`.
static bool ends_item(const hr_token *token) {
    switch (token->kind) {
    case ',':
        return true;
    case HR_TOKEN(FROM):
        return !hr_token_is_distinct_from(token[-2].kind, token[-1].kind);
    case HR_TOKEN(GROUP_P):
        return token[-1].kind != HR_TOKEN(WITHIN);
    default:
        return hr_token_ends_clause(token->kind);
    }
}

const hr_token *hr_syntax_item_end(const hr_syntax *syntax, const hr_token *first) {
    const hr_token *last = first;
    int depth = bracket_step(first->kind);
    while (last + 1 < tokens_end(syntax) && (depth > 0 || !ends_item(last + 1))) {
        last++;
        depth += bracket_step(last->kind);
    }
    return last;
}

const char *hr_syntax_text(const hr_syntax *syntax, const hr_token *first, const hr_token *last,
                           hr_arena *arena, hr_error *err) {
    char *text = hr_arena_alloc(arena, (size_t)(last->end - first->start) + 1, err);
    if (text == NULL) {
        return NULL;
    }
    char *to = text;
    for (const hr_token *token = first; token <= last; token++) {
        if (token > first && token->start > token[-1].end) {
            *to++ = ' ';
        }
        to = mempcpy(to, syntax->sql + token->start, (size_t)(token->end - token->start));
    }
    *to = '\0';
    return text;
}
