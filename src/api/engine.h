// engine.h: the inside of an hr_engine, for this folder, tools/ and tests.
#pragma once

#include "admission/admission.h"
#include "admission/watchdog.h"
#include "api/catalog.h"
#include "api/options.h"
#include "api/session.h"
#include "base/trace.h"
#include "sql/sql.h"

struct hr_engine {
    hr_options options;
    hr_store store;
    hr_partials *partials;       // Or NULL.
    _Atomic uint32_t references; // The opener's, and one for each query.
    _Atomic uint64_t temp_used_bytes;
    atomic_bool expects_last_statement;
    bool allows_writes; // To every table and path.
    _Atomic uint64_t query_count;
    hr_admission admission;
    hr_watchdog watchdog;
    hr_trace *trace;                      // Or NULL.
    void (*close_trace)(hr_trace *trace); // Called once nothing can add to it.
    hr_catalog catalog;
    hr_session initial; // From the `init` file.
    hr_session session; // Over that.
};

hr_engine *hr_engine_retain(hr_engine *engine);
