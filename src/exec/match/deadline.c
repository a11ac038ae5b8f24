#include "exec/match/deadline.h"

// Enough to repay finding the page, and so few that a distant deadline costs a short match little.
#define LOOK_AHEAD_ROWS 64

static int64_t value_at(const hr_vector *vector, uint32_t row) {
    if (vector->encoding == HR_DICTIONARY) {
        return ((const int64_t *)vector->dictionary->values.data)[hr_vector_code(vector, row)];
    }
    return ((const int64_t *)vector->data)[vector->encoding == HR_CONSTANT ? 0 : row];
}

hr_status hr_deadline_look(hr_deadline_watch *self, hr_match_rows *rows,
                           const hr_deadline *deadline, int64_t origin, hr_span positions,
                           hr_error *err) {
    const uint32_t column = rows->inputs[rows->recognition->terms[deadline->term].first_input];
    const hr_vector *columns = NULL;
    if (origin != self->origin) {
        const hr_page *page = hr_page_list_page_at(rows->reader.page_list, origin);
        HR_TRY(hr_page_list_read(&rows->reader, page, &columns, err));
        const uint32_t row = (uint32_t)(origin - page->first);
        *self = (hr_deadline_watch){
            .origin = origin,
            .limit = (hr_i128)value_at(&columns[column], row) + deadline->steps,
            .missed_from = hr_vector_is_valid(&columns[column], row) ? INT64_MAX : 0};
    }
    const hr_page *page = hr_page_list_page_at(rows->reader.page_list, positions.begin);
    HR_TRY(hr_page_list_read(&rows->reader, page, &columns, err));
    const hr_vector values = columns[column];
    const hr_i128 limit = self->limit;
    positions.end = HR_MIN(positions.end, positions.begin + LOOK_AHEAD_ROWS);
    const hr_span own = hr_page_rows(page, positions);
    uint32_t row = (uint32_t)own.begin;
    while (row < own.end && hr_vector_is_valid(&values, row) && value_at(&values, row) <= limit) {
        row++;
    }
    self->met_before = row > own.begin ? page->first + row : self->met_before;
    if (row < own.end) {
        self->missed_from = HR_MIN(self->missed_from, page->first + row);
    }
    return HR_OK;
}
