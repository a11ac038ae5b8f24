// loading.h: an ingest as `headrace ingest` and `headrace query -o` run it: with progress, messages
// and a summary, and so that Ctrl-C lets it clear up.
#pragma once

#include "api/front_end.h"
#include "cli/arguments.h"

typedef hr_status cli_load_function(hr_ingest *ingest, void *context, hr_error *err);

// Opens an ingest into --output, and has `add` add to it. `query` is the one that `add` runs, or
// NULL.
HR_MUST_USE hr_status cli_load(const cli_arguments *arguments, hr_engine *engine, hr_query *query,
                               cli_load_function *add, void *context, hr_error *err);
// The same for any other change to `table`, which gets no summary.
HR_MUST_USE hr_status cli_change(const cli_arguments *arguments, hr_engine *engine,
                                 const char *table, cli_load_function *change, void *context,
                                 hr_error *err);

static inline const char *cli_plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
