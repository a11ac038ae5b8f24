#include "sql/bind/pattern.h"

#include <string.h>

#include "expr/suggest.h"
#include "sql/match.h"

typedef struct {
    hr_binder *binder;
    hr_pattern_names *names;
    bool allows_exclusion;
} binding;

// Its index, or else the number of sets.
static uint32_t find_set(const hr_pattern_names *names, const char *name) {
    uint32_t index = 0;
    while (index < names->sets.count && !hr_names_match(names->sets.items[index].name, name)) {
        index++;
    }
    return index;
}

hr_status hr_bind_variable(hr_binder *binder, const hr_pattern_names *names, const hr_ast *name,
                           bool takes_subsets, uint32_t *index) {
    *index = find_set(names, name->text);
    if (*index == names->sets.count) {
        hr_suggestion suggestion = hr_suggest_start(name->text);
        for (uint32_t i = 0; i < names->sets.count; i++) {
            hr_suggest_offer(&suggestion, names->sets.items[i].name);
        }
        (void)hr_bind_unknown(binder, "pattern variable", hr_name_of(name), suggestion.best);
        return hr_bind_failure(binder);
    }
    return takes_subsets || *index < names->variable_count
               ? HR_OK
               : hr_bind_fail(binder, name->position,
                              "\"%s\" is a subset, and this must be a variable of the pattern",
                              name->text);
}

static hr_status add_set(const binding *b, const hr_ast *name, uint64_t variables) {
    hr_binder *binder = b->binder;
    char *text =
        hr_arena_copy_text(binder->builder->arena, name->text, strlen(name->text), binder->err);
    if (text == NULL) {
        return HR_NO_MEMORY;
    }
    for (char *at = text; name->first->kind == HR_TOKEN_WORD && *at != '\0'; at++) {
        *at = (char)(*at >= 'a' && *at <= 'z' ? *at - 'a' + 'A' : *at);
    }
    return HR_APPEND(binder->scratch, &b->names->sets, binder->err,
                     (hr_variable_set){text, variables});
}

static hr_status bind_name(const binding *b, const hr_ast *name, hr_pattern *out) {
    *out = (hr_pattern){.kind = HR_PATTERN_VARIABLE, .variable = find_set(b->names, name->text)};
    if (out->variable < b->names->variable_count) {
        return HR_OK;
    }
    if (b->names->variable_count++ == HR_PATTERN_VARIABLES_MAX) {
        return hr_fail_at(b->binder->err, HR_UNSUPPORTED, name->position,
                          "the pattern has too many different variables: the limit is %d",
                          HR_PATTERN_VARIABLES_MAX);
    }
    return add_set(b, name, UINT64_C(1) << out->variable);
}

static hr_status bind_counts(hr_binder *binder, const hr_ast *node, hr_pattern *out) {
    const hr_ast_repeat *repeat = node->repeat;
    int32_t min = 0;
    int32_t max = INT32_MAX;
    if ((repeat->min != NULL && !hr_ast_is_whole_number(repeat->min, &min)) ||
        (repeat->max != NULL && !hr_ast_is_whole_number(repeat->max, &max)) ||
        max < HR_MAX(min, 1)) {
        return hr_bind_fail(binder, node->position,
                            "the bounds of a repeat must be whole numbers, with the upper one at "
                            "least 1 and no less than the lower");
    }
    out->min = (uint32_t)min;
    out->max = repeat->max != NULL ? (uint32_t)max : HR_PATTERN_UNBOUNDED;
    out->is_reluctant = node->variant == HR_ROWS_RELUCTANT;
    out->part_count = 1;
    return HR_OK;
}

static hr_status bind_part(const binding *b, const hr_ast *node, hr_pattern *out) {
    static const hr_pattern_kind kinds[] = {
        [HR_ROWS_IN_SEQUENCE] = HR_PATTERN_SEQUENCE, [HR_ROWS_OF_EITHER] = HR_PATTERN_CHOICE,
        [HR_ROWS_PERMUTED] = HR_PATTERN_PERMUTE,     [HR_ROWS_GREEDY] = HR_PATTERN_REPEAT,
        [HR_ROWS_RELUCTANT] = HR_PATTERN_REPEAT,     [HR_ROWS_EXCLUDED] = HR_PATTERN_EXCLUSION,
        [HR_ROWS_AT_BEGIN] = HR_PATTERN_BEGIN,       [HR_ROWS_AT_END] = HR_PATTERN_END};
    hr_binder *binder = b->binder;
    HR_TRY(hr_bind_count_term(binder, node->position));
    if (node->kind == HR_AST_NAME) {
        return bind_name(b, node, out);
    }
    *out = (hr_pattern){.kind = kinds[node->variant], .part_count = node->count};
    if (out->kind == HR_PATTERN_EXCLUSION && !b->allows_exclusion) {
        return hr_bind_fail(binder, node->position,
                            "a pattern cannot exclude rows under WITH UNMATCHED ROWS");
    }
    HR_TRY(out->kind == HR_PATTERN_REPEAT ? bind_counts(binder, node, out) : HR_OK);
    hr_pattern *parts = HR_NEW(binder->scratch, hr_pattern, out->part_count, binder->err);
    if (parts == NULL) {
        return HR_NO_MEMORY;
    }
    out->parts = parts;
    for (uint32_t i = 0; i < out->part_count; i++) {
        HR_TRY(bind_part(b, node->children[i], &parts[i]));
    }
    return HR_OK;
}

static hr_status bind_subset(const binding *b, const hr_ast_item *subset) {
    if (find_set(b->names, subset->name->text) < b->names->sets.count) {
        return hr_bind_fail(b->binder, subset->name->position,
                            "\"%s\" already names a variable or a subset", subset->name->text);
    }
    if (b->names->sets.count - b->names->variable_count == HR_PATTERN_VARIABLES_MAX) {
        return hr_fail_at(b->binder->err, HR_UNSUPPORTED, subset->name->position,
                          "there are too many subsets: the limit is %d", HR_PATTERN_VARIABLES_MAX);
    }
    uint64_t variables = 0;
    for (uint32_t i = 0; i < subset->value->count; i++) {
        uint32_t index = 0;
        HR_TRY(hr_bind_variable(b->binder, b->names, subset->value->children[i], false, &index));
        variables |= b->names->sets.items[index].variables;
    }
    return add_set(b, subset->name, variables);
}

hr_status hr_bind_pattern(hr_binder *binder, const hr_ast *node, hr_pattern_names *names,
                          hr_automaton *out) {
    const hr_ast_recognize *clause = node->recognize;
    const binding b = {binder, names, node->variant != HR_GIVES_UNMATCHED_ROWS};
    hr_pattern pattern;
    HR_TRY(bind_part(&b, clause->pattern, &pattern));
    for (uint32_t i = 0; i < hr_ast_count(clause->subsets); i++) {
        HR_TRY(bind_subset(&b, clause->subsets->children[i]->item));
    }
    return hr_automaton_make(&pattern, names->variable_count, clause->pattern->position,
                             binder->builder->arena, out, binder->err);
}
