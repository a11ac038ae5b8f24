// date.h: what the files of date functions share.
#pragma once

#include "expr/function.h"
#include "expr/temporal.h"

// The first argument, which must be a constant that names a part.
bool hr_site_date_part(hr_site *site, hr_date_part *out);
