// doctor.h: what `headrace doctor` reports.
#pragma once

#include "api/front_end.h"

// Writes a report on what this machine offers the engine, with a remedy for each lack, and counts
// those. With a `path` it also tries and times direct reads of the files there, for a few seconds.
// It creates and changes nothing.
HR_MUST_USE hr_status hr_doctor(const char *path, hr_write_function *write, void *context,
                                uint32_t *warning_count, hr_error *err);
