#include "expr/print.h"

#include <inttypes.h>

#include "expr/lambda.h"
#include "text/format.h"
#include "vector/hash.h"
#include "vector/weight.h"

#define SHOWN_SIZE_MAX 4096 // Of a constant, in items and bytes.

static void print_value(const hr_type *type, const hr_vector *vector, uint32_t row,
                        hr_buffer *out) {
    type = hr_type_value(type);
    const bool quoted = hr_vector_is_valid(vector, row) && type->kind != HR_TYPE_BOOL &&
                        !hr_type_is_numeric(type) && !hr_type_is_nested(type);
    if (!quoted) {
        hr_text_append_value(out, type, vector, row);
        return;
    }
    if (type->kind == HR_TYPE_STRING) {
        vector = hr_vector_resolve(vector, &row);
        hr_buffer_append_quoted(out, ((const hr_bytes *)vector->data)[row], '\'');
        return;
    }
    hr_buffer_append_byte(out, '\'');
    hr_text_append_value(out, type, vector, row);
    hr_buffer_append_byte(out, '\'');
}

// Stops counting once it has too many to show.
static size_t count_items_and_bytes(const hr_vector *vector) {
    vector = vector->encoding == HR_DICTIONARY ? &vector->dictionary->values : vector;
    size_t count = vector->length;
    if (count <= SHOWN_SIZE_MAX && vector->storage == HR_STORAGE_BYTES) {
        count += hr_vectors_weight(vector, 1, hr_rows_all(vector->length));
    }
    for (uint32_t i = 0; count <= SHOWN_SIZE_MAX && i < vector->child_count; i++) {
        count += count_items_and_bytes(&vector->children[i]);
    }
    return count;
}

// Folding can make a huge constant of a few words. Its hash then stands for it, so that plans which
// differ still print differently.
static void print_constant(const hr_expr *expr, hr_buffer *out) {
    if (!hr_vector_is_valid(&expr->value, 0) ||
        count_items_and_bytes(&expr->value) <= SHOWN_SIZE_MAX) {
        print_value(expr->type, &expr->value, 0, out);
        return;
    }
    uint64_t hash = 0;
    hr_vector_hash(&expr->value, hr_rows_all(1), &hash);
    hr_buffer_printf(out, "<large %s %016" PRIx64 ">", hr_type_name(expr->type).text, hash);
}

typedef struct {
    const hr_expr *expr;
    const hr_vector *operands; // NULL to print the arguments as expressions.
    uint32_t row;
    hr_buffer *out;
} printer;

static bool has_operator(const hr_expr *expr) {
    return expr->kind == HR_EXPR_AND || expr->kind == HR_EXPR_OR ||
           (expr->kind == HR_EXPR_CALL && expr->function->spelling != NULL);
}

static void print_argument(const printer *to, uint32_t index) {
    const hr_expr *argument = to->expr->arguments[index];
    if (to->operands != NULL) {
        const uint32_t operand = index - to->expr->routine->first_operand;
        if (operand < hr_operand_count(to->expr)) {
            print_value(argument->type, &to->operands[operand], to->row, to->out);
            return;
        }
    }
    const bool logical = to->expr->kind == HR_EXPR_AND || to->expr->kind == HR_EXPR_OR;
    const bool bracketed =
        has_operator(to->expr) && has_operator(argument) && !(logical && argument->function);
    hr_buffer_append_text(to->out, bracketed ? "(" : "");
    hr_expr_print(argument, to->out);
    hr_buffer_append_text(to->out, bracketed ? ")" : "");
}

static void print_list(const printer *to, uint32_t first, const char *before, const char *between,
                       const char *after) {
    hr_buffer_append_text(to->out, before);
    for (uint32_t i = first; i < to->expr->argument_count; i++) {
        hr_buffer_append_text(to->out, i > first ? between : "");
        print_argument(to, i);
    }
    hr_buffer_append_text(to->out, after);
}

// In a spelling, $ stands for the next argument and @ for a list of all the rest. It ends
// early if it has places for more arguments than there are.
static void print_spelling(const printer *to, const char *spelling) {
    uint32_t next = 0;
    for (; *spelling != '\0'; spelling++) {
        if (next == to->expr->argument_count && strchr(spelling, '$') != NULL) {
            break;
        }
        if (*spelling == '$') {
            print_argument(to, next++);
        } else if (*spelling == '@') {
            print_list(to, next, "", ", ", "");
        } else {
            hr_buffer_append_byte(to->out, *spelling);
        }
    }
}

// The captured arguments show in the body.
static void print_with_lambda(const printer *to, const hr_closure *closure) {
    hr_buffer_printf(to->out, "%s(", to->expr->function->name);
    print_argument(to, 0);
    for (uint32_t i = 0; i < closure->parameter_count; i++) {
        hr_buffer_printf(to->out, "%s%s", i == 0 ? ", lambda " : ", ", closure->names[i]);
    }
    hr_buffer_append_text(to->out, ": ");
    hr_expr_print(closure->body, to->out);
    for (uint32_t i = 1; i < closure->first_capture; i++) {
        hr_buffer_append_text(to->out, ", ");
        print_argument(to, i);
    }
    hr_buffer_append_byte(to->out, ')');
}

void hr_print_call(const hr_expr *expr, const hr_vector *operands, uint32_t row, hr_buffer *out) {
    const printer to = {expr, operands, row, out};
    if (expr->kind == HR_EXPR_CAST) {
        hr_buffer_append_text(out, expr->function->name);
        print_list(&to, 0, "(", "", " AS ");
        hr_buffer_printf(out, "%s)", hr_type_name(expr->type).text);
    } else if (expr->routine->form == HR_FORM_FIELD) {
        const hr_field *fields = hr_type_value(expr->arguments[0]->type)->fields;
        print_list(&to, 0, "", "", ".");
        hr_buffer_append_text(out, fields[*(const uint32_t *)expr->routine->state].name);
    } else if (hr_expr_closure(expr) != NULL) {
        print_with_lambda(&to, hr_expr_closure(expr));
    } else if (expr->function->spelling != NULL) {
        print_spelling(&to, expr->function->spelling);
    } else {
        hr_buffer_append_text(out, expr->function->name);
        print_list(&to, 0, "(", ", ", ")");
    }
}

static void print_case(const printer *to) {
    const uint32_t last = to->expr->argument_count - 1;
    hr_buffer_append_text(to->out, "CASE");
    for (uint32_t i = 0; i <= last; i++) {
        hr_buffer_append_text(to->out, i == last ? " ELSE " : i % 2 == 0 ? " WHEN " : " THEN ");
        print_argument(to, i);
    }
    hr_buffer_append_text(to->out, " END");
}

void hr_expr_print(const hr_expr *expr, hr_buffer *out) {
    const printer to = {.expr = expr, .out = out};
    switch (expr->kind) {
    case HR_EXPR_COLUMN:
        if (expr->name != NULL) {
            hr_buffer_append_text(out, expr->name);
        } else {
            hr_buffer_printf(out, "#%u", expr->column);
        }
        break;
    case HR_EXPR_CONSTANT:
        print_constant(expr, out);
        break;
    case HR_EXPR_CALL:
    case HR_EXPR_CAST:
        hr_print_call(expr, NULL, 0, out);
        break;
    case HR_EXPR_AND:
    case HR_EXPR_OR:
        print_list(&to, 0, "", expr->kind == HR_EXPR_AND ? " AND " : " OR ", "");
        break;
    case HR_EXPR_CASE:
        print_case(&to);
        break;
    case HR_EXPR_COALESCE:
        print_list(&to, 0, "coalesce(", ", ", ")");
        break;
    }
}

const char *hr_expr_text(const hr_expr *expr, hr_arena *arena, hr_error *err) {
    hr_buffer text = hr_buffer_make(arena->memory);
    hr_expr_print(expr, &text);
    return hr_buffer_move_text(&text, arena, err);
}
