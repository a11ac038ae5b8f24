// automaton.h: a row pattern as an automaton that has one state for each place of a variable.
//
// Counted repeats and PERMUTE are written out first. Every move takes one row, and the moves from a
// state are listed in the order that the pattern prefers them. So the preferred match is the one
// that always makes the first move from which it can still finish.
#pragma once

#include "memory/arena.h"

#define HR_PATTERN_VARIABLES_MAX 64 // So that a set of them is one word.
#define HR_PATTERN_STATES_MAX 2000
#define HR_PATTERN_LOOP_DEPTH_MAX 30
#define HR_PATTERN_UNBOUNDED UINT32_MAX

typedef enum {
    HR_PATTERN_VARIABLE,
    HR_PATTERN_SEQUENCE, // Of no parts, it is the empty pattern.
    HR_PATTERN_CHOICE,
    HR_PATTERN_PERMUTE,
    HR_PATTERN_REPEAT,    // Of one part.
    HR_PATTERN_EXCLUSION, // The same.
    HR_PATTERN_BEGIN,     // ^
    HR_PATTERN_END,       // $
} hr_pattern_kind;

typedef struct hr_pattern {
    hr_pattern_kind kind;
    const struct hr_pattern *parts;
    uint32_t part_count;
    uint32_t variable;
    uint32_t min; // These three are for a REPEAT.
    uint32_t max;
    bool is_reluctant;
} hr_pattern;

typedef struct {
    const uint16_t *targets;
    uint32_t count;
    bool accepts; // If none of them leads to a match, the match ends here.
} hr_moves;

// A set of states is a bitmap of `word_count` words.
typedef struct {
    uint8_t variable;
    bool is_excluded;
    bool accepts_at_end;         // The match may end with it on the partition's last row.
    hr_moves moves;              // From any other row.
    uint64_t later_variables;    // Those of all the states that it leads to.
    uint64_t required_variables; // Those of them without which no match ends.
    uint64_t *sources;           // The set of states that move to it.
    uint32_t first_word;         // The words of that set which are not zero lie between these.
    uint32_t end_word;
} hr_pattern_state;

typedef struct {
    hr_pattern_state *states;
    uint32_t state_count;
    uint32_t word_count;
    hr_moves starts[2]; // By whether the row is the first of its partition.
    // Sets of states.
    uint64_t *starting;
    uint64_t *accepting[2]; // By whether the row is the last of its partition.
    uint64_t *by_variable;  // One set after another.
    // If a set is one word: for each of its bytes and each value of that, their states' sources.
    uint64_t (*sources_by_byte)[256];
} hr_automaton;

// *out lives in `arena`. The error for a pattern that is too large points at `position`.
HR_MUST_USE hr_status hr_automaton_make(const hr_pattern *pattern, uint32_t variable_count,
                                        int32_t position, hr_arena *arena, hr_automaton *out,
                                        hr_error *err);

static inline bool hr_states_have(const uint64_t *set, uint32_t state) {
    return (set[state / 64] >> (state % 64)) & 1;
}
