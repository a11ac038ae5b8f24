// coding.h: which strings are stored as dictionaries, and with codes of what width. It is guessed
// from the first rows, and only ever widens after that. For one thread at a time.
#pragma once

#include "arrow/dictionary.h"
#include "vector/batch.h"

typedef struct hr_coding hr_coding;
typedef struct hr_coded_field hr_coded_field;

// The types of a file. Vectors of the source's types fit them as they are. Immutable.
typedef struct {
    hr_schema schema;
    size_t stored_bytes;                 // What the schema takes in a file, once.
    hr_coded_field *const *dictionaries; // In order of id.
} hr_file_types;

// Borrows `source`. Strings that `table` has too, if it is not NULL, start out as they are there.
// *out, and every hr_file_types that it gives, lives in `arena`.
HR_MUST_USE hr_status hr_coding_open(const hr_schema *source, const hr_schema *table,
                                     hr_arena *arena, hr_coding **out, hr_error *err);

// Is shown all rows as they come. It keeps the first dictionary of each ordered column, so that
// values which the sort decodes get their order back.
HR_MUST_USE hr_status hr_coding_note_categories(hr_coding *coding, const hr_vector *columns,
                                                hr_error *err);

// Whether there is anything to guess.
bool hr_coding_has_strings(const hr_coding *coding);
// Call once, before the rest. `sample` is a list of the first rows, or with `is_whole` of them all.
// The dictionaries chosen are expected to cost no more than `cost_bytes_max` together.
HR_MUST_USE hr_status hr_coding_guess(hr_coding *coding, const hr_batch *sample, bool is_whole,
                                      size_t cost_bytes_max, hr_error *err);

const hr_file_types *hr_coding_types(const hr_coding *coding);

// Tells a new file's dictionaries which of them have no categories to keep. With `drops_unused`,
// only the ordered ones have.
void hr_file_types_prepare(const hr_file_types *types, bool drops_unused,
                           hr_arrow_dictionary *dictionaries);

// The memory that a list of dictionaries needs, leaving out the ordered ones, which must stay.
size_t hr_coding_cost_bytes(const hr_arrow_dictionary *dictionaries);
// Makes new types, for the sake of `dictionaries`, which are those of a file of the present types.
// Any that has run out of codes gets wider ones. If none has, the costliest becomes plain values.
HR_MUST_USE hr_status hr_coding_widen(hr_coding *coding, const hr_arrow_dictionary *dictionaries,
                                      hr_error *err);
