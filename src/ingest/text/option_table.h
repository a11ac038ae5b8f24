// option_table.h: the options that say how text is read, apart from the reader, for the front ends.
#pragma once

#include "base/option.h"

// Fills an hr_raw_options (raw.h).
extern const hr_option_table hr_ingest_text_options;
