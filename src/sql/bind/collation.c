#include "sql/bind/collation.h"

#include "sql/bind/expr.h"
#include "sql/match.h"

enum { IGNORES_CASE = 1, IGNORES_ACCENTS = 2, IGNORES_COMPOSITION = 4 };

static const struct {
    const char *name;
    unsigned ignores;
    const char *function;
} collations[] = {
    {"nfc", IGNORES_COMPOSITION, "nfc_normalize"},
    {"nocase", IGNORES_CASE, "lower"},
    {"noaccent", IGNORES_ACCENTS, "strip_accents"},
    {"binary", 0, NULL},
    {"c", 0, NULL},
    {"posix", 0, NULL},
    {"default", 0, NULL},
    {"pg_catalog", 0, NULL}, // The schema of the last three.
};

static bool has_collation(const hr_ast *node) {
    return hr_ast_is_operator(node, "COLLATE");
}

const hr_ast *hr_without_collation(const hr_ast *node) {
    return has_collation(node) ? node->children[0] : node;
}

// Dots combine collations, as in nocase.noaccent.
static hr_status read_collation(hr_binder *binder, const hr_ast *node, unsigned *ignores) {
    *ignores = 0;
    const hr_ast *names = has_collation(node) ? node->children[1] : NULL;
    for (uint32_t i = 0; i < hr_ast_count(names); i++) {
        const hr_name name = hr_name_of(names->children[i]);
        size_t found = 0;
        while (!hr_names_match(name.text, collations[found].name)) {
            if (++found == HR_COUNT_OF(collations)) {
                return hr_bind_refuse(binder, name.position,
                                      "COLLATE with other than nocase, noaccent, nfc and \"C\"");
            }
        }
        *ignores |= collations[found].ignores;
    }
    return HR_OK;
}

static const hr_expr *apply(hr_binder *binder, unsigned ignores, const hr_expr *value) {
    for (size_t i = 0; value != NULL && i < HR_COUNT_OF(collations); i++) {
        if (ignores & collations[i].ignores) {
            value = hr_bind_unary(binder, collations[i].function, value, value->position);
        }
    }
    return value;
}

const hr_expr *hr_collate(hr_binder *binder, const hr_ast *node, const hr_expr *value) {
    unsigned ignores;
    return value != NULL && read_collation(binder, node, &ignores) == HR_OK
               ? apply(binder, ignores, value)
               : NULL;
}

static bool is_comparison(const hr_ast *node) {
    static const char *const signs[] = {
        "=", "<>", "<", "<=", ">", ">=", "IN", "BETWEEN", "BETWEEN SYMMETRIC", "IS DISTINCT FROM"};
    for (size_t i = 0; i < HR_COUNT_OF(signs); i++) {
        if (hr_ast_is_operator(node, signs[i])) {
            return true;
        }
    }
    return false;
}

// Kept out of line, so that its locals are not part of the recursion over expressions.
__attribute__((noinline)) static const hr_expr **
bind_collated(const hr_place *place, const hr_ast *node, const hr_ast *collated) {
    hr_binder *binder = place->binder;
    const hr_expr **operands = hr_bind_list(place, NULL, 0, node->count);
    unsigned ignores;
    if (operands == NULL || read_collation(binder, collated, &ignores) != HR_OK) {
        return NULL;
    }
    for (uint32_t i = 0; i < node->count; i++) {
        const hr_ast *operand = node->children[i];
        unsigned own;
        if (read_collation(binder, operand, &own) != HR_OK) {
            return NULL;
        }
        if (has_collation(operand) && own != ignores) {
            return hr_bind_failed(binder, operand->position,
                                  "a comparison cannot have two different collations");
        }
        operands[i] = apply(binder, ignores, hr_bind_expr(place, hr_without_collation(operand)));
        if (operands[i] == NULL) {
            return NULL;
        }
    }
    return operands;
}

const hr_expr **hr_bind_operands(const hr_place *place, const hr_ast *node) {
    for (uint32_t i = 0; i < node->count; i++) {
        if (has_collation(node->children[i]) && is_comparison(node)) {
            return bind_collated(place, node, node->children[i]);
        }
    }
    return hr_bind_list(place, node->children, node->count, 0);
}

const hr_expr *hr_bind_collate(const hr_place *place, const hr_ast *node) {
    unsigned ignores;
    if (read_collation(place->binder, node, &ignores) != HR_OK) {
        return NULL;
    }
    return ignores == 0 ? hr_bind_expr(place, hr_without_collation(node))
                        : hr_bind_refused(place->binder, node->position,
                                          "COLLATE outside a comparison, ORDER BY or DISTINCT ON");
}
