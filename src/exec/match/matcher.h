// matcher.h: the result of MATCH_RECOGNIZE over pages of a window operator. For one thread at a
// time: open; then begin and take chunks until there is none, any number of times; then close.
#pragma once

#include "exec/window/page_list.h"

typedef struct hr_matcher hr_matcher;

// Borrows `layout`. On success the caller owns *out.
HR_MUST_USE hr_status hr_matcher_open(const hr_window_layout *layout, hr_matcher **out,
                                      hr_error *err);
// Accepts NULL.
void hr_matcher_close(hr_matcher *self);
// Borrows an indexed page list. It takes the partitions that start on the pages from `first` to
// before `end`, of which there is at least one, however far they reach.
void hr_matcher_begin(hr_matcher *self, const hr_page_list *page_list, size_t first, size_t end);
// Lends some rows until the next call. *out is NULL if none are left, or it has not begun.
HR_MUST_USE hr_status hr_matcher_next(hr_matcher *self, const hr_chunk **out, hr_error *err);
