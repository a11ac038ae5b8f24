// frame.h: what the parts of the evaluator share.
//
// An expression is computed in one of two ways. As a value (evaluator.c, branch.c), its columns are
// gathered to the wanted rows and each call works on dense vectors. As a truth (truth.c), it
// narrows a mask of the chunk's rows, and tests columns where they lie. Either may turn to the
// other for an argument, and both first look for remembered results (memo.c).
#pragma once

#include "expr/call.h"
#include "expr/evaluator.h"
#include "expr/mask.h"

#define HR_SCRATCH_ARENAS 6

typedef struct hr_expr_memo hr_expr_memo;

struct hr_evaluator {
    hr_memory *memory;
    hr_arena results;
    hr_arena scratch[HR_SCRATCH_ARENAS];
    hr_buffer text;
    hr_expr_memo *memos; // Open addressing, by expression.
    uint32_t memo_count;
    uint32_t memo_capacity;
    uint64_t random_key[2]; // From the kernel, when first needed.
    uint64_t frame_count;
};

// The chunk in hand. Rows passed along with a frame strictly ascend.
typedef struct {
    hr_evaluator *evaluator;
    const hr_vector *columns;
    uint32_t first_column; // The number of columns[0].
    uint32_t length;
    hr_arena *arena;
    uint32_t scratch_level; // How many scratch arenas are in use.
    hr_error *err;
} hr_frame;

// A frame whose results last until the evaluator is reset.
hr_frame hr_frame_of(hr_evaluator *evaluator, const hr_chunk *chunk, hr_error *err);

static inline const hr_vector *hr_frame_column(const hr_frame *frame, uint32_t column) {
    return &frame->columns[column - frame->first_column];
}

// The same frame, for work whose memory is needed only until the next call of this on `frame`.
// That keeps a list of ten thousand conditions within the memory of one.
hr_frame hr_frame_scratch(const hr_frame *frame);

// The mask as a selection.
HR_MUST_USE hr_status hr_frame_rows(const hr_frame *frame, const hr_mask *mask, hr_rows *out);

// One value for each of `rows`, in any encoding.
HR_MUST_USE hr_status hr_frame_value(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                                     hr_vector *out);
// The same, for a CASE or COALESCE and at least one row.
HR_MUST_USE hr_status hr_frame_branches(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                                        hr_vector *out);
// The same for any expression, with nulls in the rows for which it fails with HR_INVALID_VALUE.
HR_MUST_USE hr_status hr_frame_try(const hr_frame *frame, const hr_expr *expr, hr_rows rows,
                                   hr_vector *out);
// The chunk's own vector, if `expr` is a column or a field of one; else NULL.
const hr_vector *hr_frame_peek(const hr_frame *frame, const hr_expr *expr);

// Where a condition is true and where it is false. It is null in the other active rows.
typedef struct {
    hr_mask yes;
    hr_mask no;
} hr_truth;

// The masks that the caller will read. An AND that need not tell false from null stops sooner.
typedef enum { HR_NEED_YES = 1, HR_NEED_NO = 2, HR_NEED_BOTH = 3 } hr_need;

HR_MUST_USE hr_status hr_frame_truth(const hr_frame *frame, const hr_expr *expr,
                                     const hr_mask *active, hr_need need, hr_truth *out);
// Whether `expr` is computed as a truth even when its value is wanted.
bool hr_is_logical(const hr_expr *expr);

// The results of one expression for each entry of one dictionary.
struct hr_expr_memo {
    const hr_expr *expr;
    hr_dictionary *source;  // Retained.
    hr_dictionary *results; // One for each entry, then one for null. NULL until it pays.
    uint64_t rows_seen;     // Computed one by one so far.
    bool abandoned;         // Some entry fails, or memory is short.
    bool entry_gives_null;
    bool null_gives_null;
    bool is_range; // Exactly the codes in `true_codes` give true, and the others false.
    hr_key_range true_codes;
};

// *out is NULL unless `expr` reads just one dictionary column and its results are known, or have
// now become worth computing. It is lent until the next evaluation.
HR_MUST_USE hr_status hr_memo_find(const hr_frame *frame, const hr_expr *expr, uint32_t row_count,
                                   const hr_expr_memo **out);
// The results for `rows`: dictionary-encoded, or flat if that is as cheap.
HR_MUST_USE hr_status hr_memo_value(const hr_frame *frame, const hr_expr_memo *memo, hr_rows rows,
                                    hr_vector *out);
void hr_memos_release(hr_evaluator *evaluator);

// The value of an expression that reads no column, as a flat row that lives in `arena`.
HR_MUST_USE hr_status hr_evaluate_constant(const hr_expr *expr, hr_arena *arena, hr_vector *out,
                                           hr_error *err);
