// recognize.h: MATCH_RECOGNIZE.
#pragma once

#include "sql/bind/scope.h"

HR_MUST_USE hr_status hr_bind_recognize(hr_binder *binder, const hr_ast *node,
                                        const hr_setting *setting, hr_query_tree *out);
