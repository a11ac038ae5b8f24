// define.h: the DEFINE of MATCH_RECOGNIZE. It sorts the parts of each condition by how far they
// reach, since the less they read, the sooner and cheaper they are computed.
#pragma once

#include "sql/bind/match_term.h"

// Sets the variables, terms and deadlines of *out. *inputs, which starts as zeros, gets what they
// read. Leaves the scope without terms.
HR_MUST_USE hr_status hr_bind_definitions(hr_match_scope *scope, const hr_window *over,
                                          const hr_ast *definitions, hr_recognition *out,
                                          hr_match_inputs *inputs);
