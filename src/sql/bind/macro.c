#include "sql/bind/macro.h"

#include <string.h>
#include <xxhash.h>

#include "sql/bind/expr.h"
#include "sql/bind/query.h"
#include "sql/bind/system.h"
#include "sql/bind/unique_names.h"
#include "sql/limits.h"
#include "sql/match.h"
#include "sql/parse/parse.h"

const hr_definition *hr_find_definition(const hr_binder *binder, const char *name, bool is_macro) {
    const hr_sql_context *context = binder->context;
    if (binder->expansion != NULL && binder->expansion->definition->is_system) {
        return NULL;
    }
    const uint32_t layer =
        binder->expansion != NULL ? binder->expansion->definition->layer : context->layer;
    for (size_t i = 0; i < context->definition_count; i++) {
        const hr_definition *each = &context->definitions[i];
        if (each->is_macro == is_macro && each->layer <= layer &&
            hr_names_match(each->name, name)) {
            return each;
        }
    }
    return NULL;
}

const hr_definition *hr_find_macro(const hr_binder *binder, const hr_ast *call) {
    if (call->first->origin == HR_ORIGIN_BINDER) {
        return NULL;
    }
    const hr_definition *own = hr_find_definition(binder, call->text, true);
    return own != NULL ? own : hr_system_find(binder, "", call->text, true);
}

// Whether the SQL being bound may read anything at all.
static bool has_all_rights(const hr_binder *binder) {
    const hr_sql_context *context = binder->context;
    bool has_all = context->rights == NULL;
    for (const hr_expansion *e = binder->expansion; e != NULL && !has_all; e = e->caller) {
        has_all = e->definition->layer < context->layer &&
                  hr_rights_may_read(context->rights, e->definition->name);
    }
    return has_all;
}

bool hr_may_read_table(const hr_binder *binder, const char *name) {
    return has_all_rights(binder) || hr_rights_may_read(binder->context->rights, name);
}

bool hr_may_read_view(const hr_binder *binder, const hr_definition *view) {
    return view->layer == binder->context->layer || hr_may_read_table(binder, view->name);
}

bool hr_may_name_paths(const hr_binder *binder) {
    return has_all_rights(binder) &&
           (binder->context->allow_paths ||
            (binder->expansion != NULL && binder->expansion->definition->layer == HR_LAYER_INIT));
}

// ---- Starting and ending a use ----

static const char *name_kind(const hr_definition *definition) {
    return definition->is_macro ? "macro" : "view";
}

// Trees that are hr_ast_equal have one hash.
static uint64_t hash_tree(const hr_ast *node, uint64_t seed) {
    if (node == NULL) {
        return XXH3_64bits_withSeed(NULL, 0, seed);
    }
    const uint32_t facts[] = {node->kind, node->variant, node->flags, node->count};
    uint64_t hash = XXH3_64bits_withSeed(facts, sizeof facts, seed);
    if (node->text != NULL) {
        hash = XXH3_64bits_withSeed(node->text, strlen(node->text), hash);
    }
    for (uint32_t i = 0; i < node->count; i++) {
        hash = hash_tree(node->children[i], hash);
    }
    return hash;
}

// Equal uses share a tree and others do not, so what is noted about a node holds wherever it is
// met.
static hr_status find_tree(hr_binder *binder, const hr_ast *use, hr_expansion *e,
                           const hr_ast_definition **out) {
    hr_memo *memo = binder->memo;
    hr_parsed_use parsed = {e->definition,
                            hash_tree(use, e->caller != NULL ? e->caller->origin : 0), NULL};
    uint32_t index = 0;
    while (index < memo->uses.count && (memo->uses.items[index].hash != parsed.hash ||
                                        memo->uses.items[index].definition != parsed.definition)) {
        index++;
    }
    e->origin = (uint16_t)(index + 1);
    if (index == memo->uses.count) {
        if (index == HR_SQL_USES_MAX || memo->used_token_count > HR_SQL_USED_TOKENS_MAX) {
            return hr_fail_at(binder->err, HR_UNSUPPORTED, use->position,
                              "the statement is too large once its views and macros are expanded: "
                              "the limit is %d uses and %d tokens",
                              HR_SQL_USES_MAX, HR_SQL_USED_TOKENS_MAX);
        }
        hr_syntax syntax;
        HR_TRY(hr_parse_from_origin(memo->arena, binder->builder->arena, e->definition->sql,
                                    &(hr_origin){e->origin, use->position}, &syntax, binder->err));
        memo->used_token_count += syntax.token_count;
        parsed.root = syntax.root;
        HR_TRY(HR_APPEND(memo->arena, &memo->uses, binder->err, parsed));
    }
    *out = memo->uses.items[index].root->definition;
    return HR_OK;
}

hr_status hr_macro_gives_table(hr_binder *binder, const hr_definition *macro, const hr_ast *call,
                               bool *out) {
    const hr_ast_definition *written = NULL;
    hr_expansion e = {.definition = macro, .caller = binder->expansion};
    HR_TRY(find_tree(binder, call, &e, &written));
    *out = false;
    for (uint32_t i = 0; i < written->body->count; i++) {
        *out |= (written->body->children[i]->flags & HR_WITH_TABLE) != 0;
    }
    return HR_OK;
}

static uint32_t find_parameter(const hr_ast *parameters, const char *name) {
    uint32_t index = 0;
    while (index < hr_ast_count(parameters) &&
           !hr_names_match(parameters->children[index]->item->name->text, name)) {
        index++;
    }
    return index;
}

// Whether the arguments fit the parameters. `out` has room for one of each.
static bool match_arguments(const hr_ast *parameters, const hr_ast *arguments, const hr_ast **out) {
    const uint32_t count = hr_ast_count(parameters);
    for (uint32_t i = 0; i < arguments->count; i++) {
        const hr_ast *argument = arguments->children[i];
        const bool is_named = argument->kind == HR_AST_ITEM;
        const uint32_t index =
            is_named ? find_parameter(parameters, argument->item->name->text) : i;
        if (index >= count || out[index] != NULL) {
            return false;
        }
        out[index] = is_named ? argument->item->value : argument;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (out[i] == NULL && parameters->children[i]->item->value == NULL) {
            return false;
        }
    }
    return true;
}

// Sets *out to the first of the macro's forms that the call fits.
static hr_status choose_form(hr_binder *binder, const hr_ast *forms, const hr_ast *call,
                             hr_expansion *e, const hr_ast **out) {
    if (call->flags != 0 || call->call->order != NULL || call->call->filter != NULL ||
        call->call->window != NULL) {
        return hr_bind_refuse(binder, call->position,
                              "a macro with *, DISTINCT, ORDER BY, FILTER or OVER");
    }
    for (uint32_t i = 0; i < forms->count; i++) {
        *out = forms->children[i];
        e->parameters = (*out)->lambda->parameters;
        e->arguments =
            HR_NEW(binder->scratch, const hr_ast *, hr_ast_count(e->parameters), binder->err);
        HR_TRY(e->arguments != NULL ? hr_bind_count_term(binder, call->position) : HR_NO_MEMORY);
        if (match_arguments(e->parameters, call->call->arguments, e->arguments)) {
            return HR_OK;
        }
    }
    const hr_ast *first = forms->children[0]->lambda->parameters;
    const char *written = first != NULL ? hr_ast_written(first, binder->scratch, binder->err) : "";
    return written != NULL
               ? hr_bind_fail(binder, call->position, "the arguments do not fit the macro %s(%s)%s",
                              e->definition->name, written,
                              forms->count > 1 ? ", or its other forms" : "")
               : HR_NO_MEMORY;
}

// Sets *body, and *columns to a view's names for them.
static hr_status start(hr_binder *binder, const hr_ast *use, bool wants_query, hr_expansion *e,
                       const hr_ast **body, const hr_ast **columns) {
    const hr_definition *definition = e->definition;
    HR_ASSERT(definition != NULL);
    e->binder = binder;
    e->caller = binder->expansion;
    for (const hr_expansion *around = e->caller; around != NULL; around = around->caller) {
        if (around->definition == definition) {
            return hr_bind_fail(binder, use->position, "the %s \"%s\" is defined by itself",
                                name_kind(definition), definition->name);
        }
    }
    const hr_ast_definition *written = NULL;
    HR_TRY(find_tree(binder, use, e, &written));
    *body = written->body;
    *columns = written->columns;
    if (definition->is_macro) {
        const hr_ast *form = NULL;
        HR_TRY(choose_form(binder, written->body, use, e, &form));
        if (wants_query != ((form->flags & HR_WITH_TABLE) != 0)) {
            return hr_bind_fail(binder, use->position, "the macro \"%s\" gives %s",
                                definition->name,
                                wants_query ? "a value, so it cannot stand in FROM"
                                            : "a table, so it can stand only in FROM");
        }
        *body = form->lambda->body;
    }
    binder->expansion = e;
    return HR_OK;
}

// The errors of a body point at its use, and name the innermost definition.
static void finish(hr_binder *binder, const hr_expansion *e, const hr_ast *body, bool has_failed) {
    static const char opening[] = "in the ";
    binder->expansion = e->caller;
    if (has_failed && binder->err->position == body->position &&
        strncmp(binder->err->message, opening, sizeof opening - 1) != 0) {
        hr_error_prefix(binder->err, "%s%s \"%.100s\"", opening, name_kind(e->definition),
                        e->definition->name);
    }
}

// ---- Bodies and arguments ----

// `place`, with the names of `source`.
static hr_place with_names(const hr_place *place, const hr_place *source) {
    hr_place changed = *place;
    changed.scope = source->scope;
    changed.targets = source->targets;
    changed.target_count = source->target_count;
    return changed;
}

static const hr_expr *bind_with_ctes(const hr_place *place, const hr_ctes *ctes,
                                     const hr_ast *node) {
    if (place->needs == NULL) {
        return hr_bind_expr(place, node);
    }
    const hr_ctes *before = place->needs->ctes;
    place->needs->ctes = ctes;
    const hr_expr *value = hr_bind_expr(place, node);
    place->needs->ctes = before;
    return value;
}

// What a use needs while its body is bound. It is kept off the stack, which the recursion fills.
typedef struct {
    hr_expansion expansion;
    hr_place inside;
    const hr_ast *body;
    const hr_ast *columns;
} use_state;

const hr_expr *hr_bind_macro(const hr_place *place, const hr_ast *call) {
    hr_binder *binder = place->binder;
    use_state *use = HR_NEW(binder->scratch, use_state, 1, binder->err);
    if (use == NULL) {
        return NULL;
    }
    hr_expansion *e = &use->expansion;
    *e = (hr_expansion){.definition = hr_find_macro(binder, call),
                        .site = place,
                        .ctes = place->needs != NULL ? place->needs->ctes : NULL};
    if (start(binder, call, false, e, &use->body, &use->columns) != HR_OK) {
        return NULL;
    }
    use->inside = with_names(place, &(hr_place){.scope = &e->hidden});
    const hr_expr *value = bind_with_ctes(&use->inside, NULL, use->body);
    finish(binder, e, use->body, value == NULL);
    return value;
}

// Puts a barrier over a view that has read, in the scans from `first` on, what its user may not.
static hr_status shield(hr_binder *binder, const hr_definition *definition, uint32_t first,
                        hr_query_tree *query) {
    if (definition->is_system || definition->layer == binder->context->layer) {
        return HR_OK;
    }
    while (first < binder->scans.count &&
           hr_may_read_table(binder, binder->scans.items[first]->scan.name)) {
        first++;
    }
    if (first == binder->scans.count) {
        return HR_OK;
    }
    query->node = hr_logical_node(&binder->logical, HR_PLAN_LIMIT, query->node);
    if (query->node == NULL) {
        return HR_NO_MEMORY;
    }
    query->node->limit.count = HR_NO_LIMIT;
    query->node->limit.is_barrier = true;
    return HR_OK;
}

hr_status hr_bind_saved_query(hr_binder *binder, const hr_definition *definition, const hr_ast *use,
                              const hr_setting *setting, hr_from_item *out) {
    use_state *state = HR_NEW(binder->scratch, use_state, 1, binder->err);
    if (state == NULL) {
        return HR_NO_MEMORY;
    }
    hr_expansion *e = &state->expansion;
    *e = (hr_expansion){.definition = definition, .site = setting->outer, .ctes = setting->ctes};
    HR_TRY(start(binder, use, true, e, &state->body, &state->columns));
    hr_setting inside = {.filters = setting->filters};
    if (e->site != NULL) {
        state->inside = with_names(e->site, &(hr_place){.scope = &e->hidden});
        inside.outer = &state->inside;
    }
    const uint32_t scan_count = binder->scans.count;
    const hr_status status = hr_bind_query(binder, state->body, &inside, &out->query);
    finish(binder, e, state->body, status != HR_OK);
    HR_TRY(status);
    HR_TRY(shield(binder, definition, scan_count, &out->query));
    out->name = definition->name;
    hr_outputs *outputs = &out->query.outputs;
    if (hr_ast_count(state->columns) > outputs->count) {
        return hr_bind_fail(binder, use->position, "the view \"%s\" has more names than columns",
                            definition->name);
    }
    for (uint32_t i = 0; i < hr_ast_count(state->columns); i++) {
        outputs->items[i].name = state->columns->children[i]->text;
    }
    return hr_make_names_unique(binder, outputs);
}

hr_status hr_bind_table_macro(hr_binder *binder, const hr_ast *node, const hr_setting *setting,
                              hr_from_item *out) {
    const hr_ast *call = hr_ast_operand(node);
    return node->flags & HR_WITH_ORDINALITY
               ? hr_bind_refuse(binder, node->position, "a macro WITH ORDINALITY")
               : hr_bind_saved_query(binder, hr_find_macro(binder, call), call, setting, out);
}

bool hr_find_macro_parameter(const hr_binder *binder, const char *name, uint32_t *index) {
    const hr_ast *parameters = binder->expansion != NULL ? binder->expansion->parameters : NULL;
    *index = find_parameter(parameters, name);
    return *index < hr_ast_count(parameters);
}

typedef struct {
    hr_place place;
    hr_scope between; // Has no columns, so that all names are those of the query around it.
    hr_place around;
} argument_state;

const hr_expr *hr_bind_macro_argument(const hr_place *place, uint32_t index) {
    hr_binder *binder = place->binder;
    const hr_expansion *e = binder->expansion;
    argument_state *state = HR_NEW(binder->scratch, argument_state, 1, binder->err);
    if (state == NULL) {
        return NULL;
    }
    state->place = with_names(place, &(hr_place){.scope = &state->between});
    if (e->arguments[index] == NULL) {
        return hr_bind_expr(&state->place, e->parameters->children[index]->item->value);
    }
    const hr_place *top = place; // Where the body itself stands.
    while (top != NULL && top->scope != &e->hidden) {
        top = top->scope->outer;
    }
    if (top == place) {
        state->place = with_names(place, e->site);
    } else if (top != NULL) {
        state->around = with_names(top, e->site);
        state->between.outer = &state->around;
    }
    binder->expansion = e->caller;
    const hr_expr *value =
        bind_with_ctes(&state->place, e->binder == binder ? e->ctes : NULL, e->arguments[index]);
    binder->expansion = e;
    return value;
}
