// automaton.c: compiles a pattern to instructions, as Thompson's construction does, and then
// follows all those that take no row, so that none is left for the matcher.
#include "plan/automaton.h"

#include <string.h>

#include "base/checkpoint.h"
#include "memory/buffer.h"

// Bounds the work on parts that have no variable, such as ((){1000}){1000}.
#define PARTS_MAX (10 * HR_PATTERN_STATES_MAX)
#define PERMUTED_MAX 8
#define NO_LOOP HR_PATTERN_LOOP_DEPTH_MAX

typedef enum {
    DONE,
    TAKE,  // Takes a row in the state `operand`.
    SPLIT, // Prefers `next` to `other`.
    AT_BEGIN,
    AT_END,
    TURN_BEGIN, // Of a loop that has `operand` loops around it.
    TURN_END,   // Leaves the loop for `other` if the turn took no row.
} opcode;

typedef struct {
    opcode code;
    uint32_t next;
    uint32_t other;
    uint32_t operand;
    uint32_t visit;       // The number of the last search that came here,
    uint32_t visit_loops; // and a bit for each `fresh_loop` with which it did.
} instruction;

typedef struct {
    uint32_t at;
    uint32_t fresh_loop; // The outermost loop whose turn began since the last row, or NO_LOOP.
} branch;

// The first failure sticks, and every function then returns at once.
typedef struct {
    hr_buffer code; // The first instruction is DONE.
    hr_buffer branches;
    hr_buffer targets;
    uint32_t state_count;
    uint32_t part_count;
    uint32_t loop_depth;
    uint32_t exclusion_depth;
    uint32_t visit;
    bool is_too_large;
    bool is_too_deep;
    struct {
        uint8_t variable;
        bool is_excluded;
        uint32_t next;
    } places[HR_PATTERN_STATES_MAX];
} compiler;

static bool has_failed(const compiler *c) {
    return c->is_too_large || c->is_too_deep || c->code.failed;
}

static instruction *instruction_at(const compiler *c, uint32_t index) {
    return (instruction *)c->code.data + index;
}

static uint32_t emit(compiler *c, opcode code, uint32_t next, uint32_t other, uint32_t operand) {
    const instruction made = {.code = code, .next = next, .other = other, .operand = operand};
    hr_buffer_append(&c->code, &made, sizeof made);
    return has_failed(c) ? 0 : (uint32_t)(c->code.size / sizeof made) - 1;
}

// Each of these compiles a pattern that goes on at `next`, and returns where it begins.
static uint32_t compile(compiler *c, const hr_pattern *pattern, uint32_t next);

static uint32_t compile_variable(compiler *c, uint32_t variable, uint32_t next) {
    if (c->state_count == HR_PATTERN_STATES_MAX) {
        c->is_too_large = true;
        return 0;
    }
    c->places[c->state_count].variable = (uint8_t)variable;
    c->places[c->state_count].is_excluded = c->exclusion_depth > 0;
    c->places[c->state_count].next = next;
    return emit(c, TAKE, next, 0, c->state_count++);
}

static uint32_t offer_turn(compiler *c, const hr_pattern *repeat, uint32_t turn, uint32_t next) {
    return repeat->is_reluctant ? emit(c, SPLIT, next, turn, 0) : emit(c, SPLIT, turn, next, 0);
}

// Any number of turns, or with `is_required` at least one.
static uint32_t compile_loop(compiler *c, const hr_pattern *repeat, bool is_required,
                             uint32_t next) {
    const uint32_t depth = c->loop_depth++;
    c->is_too_deep |= depth == HR_PATTERN_LOOP_DEPTH_MAX;
    const uint32_t end = emit(c, TURN_END, 0, next, depth);
    const uint32_t turn = emit(c, TURN_BEGIN, compile(c, repeat->parts, end), 0, depth);
    const uint32_t offer = offer_turn(c, repeat, turn, next);
    c->loop_depth--;
    if (!has_failed(c)) {
        instruction_at(c, end)->next = offer;
    }
    return is_required ? turn : offer;
}

static uint32_t compile_repeat(compiler *c, const hr_pattern *repeat, uint32_t next) {
    uint32_t begin = next;
    uint32_t required = repeat->min;
    if (repeat->max == HR_PATTERN_UNBOUNDED) {
        begin = compile_loop(c, repeat, required > 0, next);
        required -= required > 0;
    } else {
        for (uint32_t i = repeat->min; i < repeat->max && !has_failed(c); i++) {
            begin = offer_turn(c, repeat, compile(c, repeat->parts, begin), next);
        }
    }
    for (uint32_t i = 0; i < required && !has_failed(c); i++) {
        begin = compile(c, repeat->parts, begin);
    }
    return begin;
}

// A variable matches in only one way, so orders that have the same variables left can share their
// ends without a change in which is preferred. It is not inlined, to keep its table out of the
// recursion.
__attribute__((noinline)) static uint32_t permute_variables(compiler *c, const hr_pattern *permute,
                                                            uint32_t next) {
    const uint32_t all = (1U << permute->part_count) - 1;
    uint32_t begins[1U << PERMUTED_MAX] = {next}; // By the set of parts that are left.
    for (uint32_t left = 1; left <= all; left++) {
        for (uint32_t i = permute->part_count; i-- > 0;) {
            if ((left >> i) & 1) {
                const uint32_t first = compile(c, &permute->parts[i], begins[left ^ (1U << i)]);
                begins[left] = left >> i == 1 ? first : emit(c, SPLIT, first, begins[left], 0);
            }
        }
    }
    return begins[all];
}

// The order that has this rank among all `order_count`, which are in lexicographic order.
static uint32_t compile_order(compiler *c, const hr_pattern *permute, uint32_t rank,
                              uint32_t order_count, uint32_t next) {
    const uint32_t count = permute->part_count;
    uint8_t order[PERMUTED_MAX] = {0, 1, 2, 3, 4, 5, 6, 7};
    for (uint32_t i = 0; i < count; i++) {
        order_count /= count - i;
        const uint32_t skipped = rank / order_count;
        const uint8_t chosen = order[i + skipped];
        memmove(order + i + 1, order + i, skipped);
        order[i] = chosen;
        rank %= order_count;
    }
    for (uint32_t i = count; i-- > 0;) {
        next = compile(c, &permute->parts[order[i]], next);
    }
    return next;
}

static uint32_t compile_permute(compiler *c, const hr_pattern *permute, uint32_t next) {
    if (permute->part_count > PERMUTED_MAX) {
        c->is_too_large = true;
        return 0;
    }
    bool are_variables = true;
    uint32_t order_count = 1;
    for (uint32_t i = 0; i < permute->part_count; i++) {
        are_variables &= permute->parts[i].kind == HR_PATTERN_VARIABLE;
        order_count *= i + 1;
    }
    if (are_variables) {
        return permute_variables(c, permute, next);
    }
    uint32_t begin = compile_order(c, permute, order_count - 1, order_count, next);
    for (uint32_t rank = order_count - 1; rank-- > 0 && !has_failed(c);) {
        begin = emit(c, SPLIT, compile_order(c, permute, rank, order_count, next), begin, 0);
    }
    return begin;
}

static uint32_t compile(compiler *c, const hr_pattern *pattern, uint32_t next) {
    c->is_too_large |= ++c->part_count > PARTS_MAX;
    if (has_failed(c)) {
        return 0;
    }
    uint32_t begin = next;
    switch (pattern->kind) {
    case HR_PATTERN_VARIABLE:
        return compile_variable(c, pattern->variable, next);
    case HR_PATTERN_SEQUENCE:
        for (uint32_t i = pattern->part_count; i-- > 0;) {
            begin = compile(c, &pattern->parts[i], begin);
        }
        return begin;
    case HR_PATTERN_CHOICE:
        begin = compile(c, &pattern->parts[pattern->part_count - 1], next);
        for (uint32_t i = pattern->part_count - 1; i-- > 0;) {
            begin = emit(c, SPLIT, compile(c, &pattern->parts[i], next), begin, 0);
        }
        return begin;
    case HR_PATTERN_PERMUTE:
        return compile_permute(c, pattern, next);
    case HR_PATTERN_REPEAT:
        return compile_repeat(c, pattern, next);
    case HR_PATTERN_EXCLUSION:
        c->exclusion_depth++;
        begin = compile(c, pattern->parts, next);
        c->exclusion_depth--;
        return begin;
    default:
        return emit(c, pattern->kind == HR_PATTERN_BEGIN ? AT_BEGIN : AT_END, next, 0, 0);
    }
}

// Takes the branch one instruction on, and says whether it goes any further.
static bool step(compiler *c, bool at_begin, bool at_end, branch *way) {
    instruction *here = instruction_at(c, way->at);
    const uint32_t loop_bit = here->code == TAKE ? 1 : 1U << way->fresh_loop;
    const uint32_t seen = here->visit == c->visit ? here->visit_loops : 0;
    if (seen & loop_bit) {
        return false;
    }
    here->visit = c->visit;
    here->visit_loops = seen | loop_bit;
    way->at = here->next;
    switch (here->code) {
    case TAKE:
        hr_buffer_append(&c->targets, &(uint16_t){(uint16_t)here->operand}, sizeof(uint16_t));
        return false;
    case SPLIT:
        hr_buffer_append(&c->branches, &(branch){here->other, way->fresh_loop}, sizeof(branch));
        return true;
    case TURN_BEGIN:
        way->fresh_loop = HR_MIN(way->fresh_loop, here->operand);
        return true;
    case TURN_END:
        way->at = way->fresh_loop <= here->operand ? here->other : here->next;
        way->fresh_loop = way->fresh_loop == here->operand ? NO_LOOP : way->fresh_loop;
        return true;
    default:
        return here->code == AT_BEGIN ? at_begin : at_end;
    }
}

// Lists in c->targets the states that `from` leads to, as far as the first way to DONE. Says
// whether there is such a way.
static bool explore(compiler *c, uint32_t from, bool at_begin, bool at_end) {
    c->visit++;
    c->targets.size = c->branches.size = 0;
    branch way = {from, NO_LOOP};
    while (way.at != 0) {
        if (step(c, at_begin, at_end, &way)) {
            continue;
        }
        if (c->branches.size == 0) {
            return false;
        }
        c->branches.size -= sizeof way;
        memcpy(&way, c->branches.data + c->branches.size, sizeof way);
    }
    return true;
}

static hr_status find_moves(compiler *c, uint32_t from, bool at_begin, hr_arena *arena,
                            hr_moves *out, hr_error *err) {
    const bool accepts = explore(c, from, at_begin, false);
    HR_TRY(hr_buffer_check(&c->branches, err));
    HR_TRY(hr_buffer_check(&c->targets, err));
    uint16_t *targets = hr_arena_alloc(arena, c->targets.size, err);
    if (targets == NULL) {
        return HR_NO_MEMORY;
    }
    if (c->targets.size > 0) {
        memcpy(targets, c->targets.data, c->targets.size);
    }
    *out = (hr_moves){targets, (uint32_t)(c->targets.size / sizeof *targets), accepts};
    return hr_checkpoint(c->code.size, err);
}

static void add_state(uint64_t *set, uint32_t state, bool is_member) {
    set[state / 64] |= (uint64_t)is_member << (state % 64);
}

static hr_status make_sets(hr_automaton *out, uint32_t variable_count, hr_arena *arena,
                           hr_error *err) {
    const size_t words = out->word_count;
    uint64_t *sets = HR_NEW(arena, uint64_t, (3 + variable_count + out->state_count) * words, err);
    if (sets == NULL) {
        return HR_NO_MEMORY;
    }
    out->starting = sets;
    out->accepting[0] = sets + words;
    out->accepting[1] = sets + (2 * words);
    out->by_variable = sets + (3 * words);
    for (uint32_t i = 0; i < out->state_count; i++) {
        hr_pattern_state *state = &out->states[i];
        state->sources = out->by_variable + ((variable_count + i) * words);
        add_state(out->accepting[0], i, state->moves.accepts);
        add_state(out->accepting[1], i, state->accepts_at_end);
        add_state(out->by_variable + (state->variable * words), i, true);
    }
    for (uint32_t i = 0; i < out->state_count; i++) {
        for (uint32_t j = 0; j < out->states[i].moves.count; j++) {
            hr_pattern_state *target = &out->states[out->states[i].moves.targets[j]];
            add_state(target->sources, i, true);
            target->first_word = target->end_word == 0 ? i / 64 : target->first_word;
            target->end_word = (i / 64) + 1;
        }
    }
    for (size_t i = 0; i < HR_COUNT_OF(out->starts); i++) {
        for (uint32_t j = 0; j < out->starts[i].count; j++) {
            add_state(out->starting, out->starts[i].targets[j], true);
        }
    }
    return HR_OK;
}

static hr_status tabulate_sources(hr_automaton *out, hr_arena *arena, hr_error *err) {
    out->sources_by_byte =
        hr_arena_array(arena, (out->state_count / 8) + 1, sizeof *out->sources_by_byte, err);
    if (out->sources_by_byte == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < out->state_count; i++) {
        for (uint32_t byte = 0; byte < 256; byte++) {
            out->sources_by_byte[i / 8][byte] |=
                (byte >> (i % 8)) & 1 ? *out->states[i].sources : 0;
        }
    }
    return HR_OK;
}

// States are numbered from the pattern's end, so only loops call for a second pass.
static void find_later_variables(hr_automaton *out) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (uint32_t i = 0; i < out->state_count; i++) {
            hr_pattern_state *state = &out->states[i];
            const uint64_t before = state->later_variables;
            for (uint32_t j = 0; j < state->moves.count; j++) {
                const hr_pattern_state *target = &out->states[state->moves.targets[j]];
                state->later_variables |= target->later_variables | UINT64_C(1) << target->variable;
            }
            has_grown |= state->later_variables != before;
        }
    }
}

static void find_required_variables(hr_automaton *out) {
    for (uint32_t i = 0; i < out->state_count; i++) {
        hr_pattern_state *state = &out->states[i];
        const bool may_end = state->moves.accepts || state->accepts_at_end;
        state->required_variables = may_end ? 0 : state->later_variables;
    }
    for (bool has_shrunk = true; has_shrunk;) {
        has_shrunk = false;
        for (uint32_t i = 0; i < out->state_count; i++) {
            hr_pattern_state *state = &out->states[i];
            const uint64_t before = state->required_variables;
            for (uint32_t j = 0; j < state->moves.count; j++) {
                const hr_pattern_state *target = &out->states[state->moves.targets[j]];
                state->required_variables &= target->required_variables | UINT64_C(1)
                                                                              << target->variable;
            }
            has_shrunk |= state->required_variables != before;
        }
    }
}

static hr_status make_states(compiler *c, const hr_pattern *pattern, int32_t position,
                             hr_arena *arena, hr_automaton *out, hr_error *err) {
    const uint32_t begin = compile(c, pattern, emit(c, DONE, 0, 0, 0));
    if (c->is_too_deep) {
        return hr_fail_at(err, HR_UNSUPPORTED, position,
                          "the pattern's repeats are nested too deeply: the limit is %d levels",
                          HR_PATTERN_LOOP_DEPTH_MAX);
    }
    if (c->is_too_large) {
        return hr_fail_at(err, HR_UNSUPPORTED, position,
                          "the pattern is too large: with counted repeats and PERMUTE written out, "
                          "the limit is %d variables; a condition on count(*) can bound a repeat",
                          HR_PATTERN_STATES_MAX);
    }
    HR_TRY(hr_buffer_check(&c->code, err));
    *out = (hr_automaton){.states = HR_NEW(arena, hr_pattern_state, c->state_count, err),
                          .state_count = c->state_count,
                          .word_count = HR_MAX((c->state_count + 63) / 64, 1U)};
    if (out->states == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < c->state_count; i++) {
        out->states[i] =
            (hr_pattern_state){.variable = c->places[i].variable,
                               .is_excluded = c->places[i].is_excluded,
                               .accepts_at_end = explore(c, c->places[i].next, false, true)};
        HR_TRY(find_moves(c, c->places[i].next, false, arena, &out->states[i].moves, err));
    }
    HR_TRY(find_moves(c, begin, false, arena, &out->starts[0], err));
    return find_moves(c, begin, true, arena, &out->starts[1], err);
}

hr_status hr_automaton_make(const hr_pattern *pattern, uint32_t variable_count, int32_t position,
                            hr_arena *arena, hr_automaton *out, hr_error *err) {
    compiler *c = hr_alloc_zeroed(arena->memory, sizeof *c, err);
    if (c == NULL) {
        return HR_NO_MEMORY;
    }
    c->code = c->branches = c->targets = hr_buffer_make(arena->memory);
    const hr_status status = make_states(c, pattern, position, arena, out, err);
    hr_buffer_release(&c->code);
    hr_buffer_release(&c->branches);
    hr_buffer_release(&c->targets);
    hr_free(arena->memory, c, sizeof *c);
    HR_TRY(status);
    find_later_variables(out);
    find_required_variables(out);
    HR_TRY(make_sets(out, variable_count, arena, err));
    return out->word_count == 1 ? tabulate_sources(out, arena, err) : HR_OK;
}
