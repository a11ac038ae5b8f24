// settings.h: what SET and SHOW name. These are the settings that drivers touch, and each takes
// only values that are true of this server.
#pragma once

#include "memory/buffer.h"
#include "postgres/failure.h"

#define HR_PG_SETTING_COUNT 28
#define HR_PG_SETTING_BYTES 96

// Those that have an effect, by their places.
enum {
    HR_PG_TIME_ZONE,
    HR_PG_STATEMENT_TIMEOUT,
    HR_PG_READ_ONLY,
    HR_PG_DEFAULT_READ_ONLY,
    HR_PG_USER,
};

typedef struct {
    char values[HR_PG_SETTING_COUNT][HR_PG_SETTING_BYTES];
} hr_pg_settings;

void hr_pg_settings_init(hr_pg_settings *settings);

// In any letter case. False if there is none.
bool hr_pg_setting_find(const char *name, size_t *index);
const char *hr_pg_setting_name(size_t index);

// Checks `value`, and stores it as SHOW spells it. A NULL `value` takes the one in `defaults`.
HR_MUST_USE hr_status hr_pg_settings_assign(hr_pg_settings *settings,
                                            const hr_pg_settings *defaults, const char *name,
                                            const char *value, hr_memory *memory,
                                            hr_pg_failure *failure);

// 0 for none.
uint64_t hr_pg_settings_timeout_ns(const hr_pg_settings *settings);
bool hr_pg_settings_are_read_only(const hr_pg_settings *settings);

// Appends a ParameterStatus for each that clients follow, if it differs from `reported`; or
// whatever its value, if that is NULL.
void hr_pg_settings_report(const hr_pg_settings *settings, const hr_pg_settings *reported,
                           hr_buffer *out);

// Appends a query whose result is that of SHOW; or with a NULL `name`, of SHOW ALL.
void hr_pg_settings_write_query(const hr_pg_settings *settings, const char *name, hr_buffer *out);
