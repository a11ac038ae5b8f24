#include "expr/range.h"

#include "expr/call.h"

const hr_key_range *hr_expr_range(const hr_expr *condition) {
    return condition->kind == HR_EXPR_CALL && condition->routine->form == HR_FORM_RANGE
               ? condition->routine->state
               : NULL;
}
