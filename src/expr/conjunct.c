#include "expr/conjunct.h"

#include "expr/frame.h"
#include "expr/range.h"

uint32_t hr_conjunct_count(const hr_expr *filter) {
    return filter->kind == HR_EXPR_AND ? filter->step_count : 1;
}

const hr_expr *hr_conjunct_at(const hr_expr *filter, uint32_t index) {
    return filter->kind == HR_EXPR_AND ? filter->steps[index] : filter;
}

const hr_key_range *hr_conjunct_range(const hr_expr *conjunct, uint32_t *column) {
    const hr_key_range *range = hr_expr_range(conjunct);
    if (range == NULL || conjunct->arguments[0]->kind != HR_EXPR_COLUMN) {
        return NULL;
    }
    *column = conjunct->arguments[0]->column;
    return range;
}

hr_status hr_conjunct_apply(hr_evaluator *evaluator, const hr_expr *conjunct, const hr_chunk *chunk,
                            hr_mask *mask, hr_error *err) {
    const hr_frame frame = hr_frame_of(evaluator, chunk, err);
    hr_truth truth;
    HR_TRY(hr_frame_truth(&frame, conjunct, mask, HR_NEED_YES, &truth));
    hr_mask_and(mask, mask, &truth.yes);
    return HR_OK;
}
