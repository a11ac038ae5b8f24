// probe.h: asks the Bloom filters and dictionaries of a column whether its chunks hold some values.
#pragma once

#include "format/parquet/file.h"

// The format's `probe`. A filter or dictionary that is damaged rules nothing out.
HR_MUST_USE hr_status hr_parquet_probe(const hr_file *file, uint32_t column,
                                       const hr_wanted_values *wanted, bool *may_hold,
                                       hr_activity *activity, hr_error *err);
