// Random numbers and UUIDs. A volatile function has no arguments in SQL, and the evaluator gives it
// one: 128 random bits for each row.
#include <time.h>

#include "expr/function.h"

static hr_status fraction(hr_call *call, uint32_t row) {
    HR_RESULT(call, double, row) =
        (double)((uint64_t)HR_ARGUMENT(call, hr_u128, 0, row) >> 11) * 0x1p-53;
    return HR_OK;
}

// RFC 9562: version 4 is all random, and version 7 starts with the milliseconds since 1970.
#define UUID_TIME_BYTES 6
#define UUID_VERSION_AT 6
#define UUID_VARIANT_AT 8

// The variant of the function is the version.
static hr_status make_uuid(hr_call *call, uint32_t row) {
    const int version = call->expr->function->variant;
    uint8_t bytes[HR_UUID_BYTES];
    memcpy(bytes, &HR_ARGUMENT(call, hr_u128, 0, row), sizeof bytes);
    if (version == 7) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        const uint64_t milliseconds = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
        for (int i = 0; i < UUID_TIME_BYTES; i++) {
            bytes[i] = (uint8_t)(milliseconds >> (8 * (UUID_TIME_BYTES - 1 - i)));
        }
    }
    bytes[UUID_VERSION_AT] = (uint8_t)(version << 4 | (bytes[UUID_VERSION_AT] & 0x0F));
    bytes[UUID_VARIANT_AT] = 0x80 | (bytes[UUID_VARIANT_AT] & 0x3F);
    hr_buffer_append(call->text, bytes, sizeof bytes);
    return hr_call_return_text(call, row);
}

static const uint8_t *uuid_at(const hr_call *call, uint32_t row) {
    return (const uint8_t *)HR_ARGUMENT(call, hr_bytes, 0, row).data;
}

static hr_status version_of(hr_call *call, uint32_t row) {
    return hr_call_return_exact(call, row, uuid_at(call, row)[UUID_VERSION_AT] >> 4);
}

static hr_status time_of(hr_call *call, uint32_t row) {
    const uint8_t *bytes = uuid_at(call, row);
    if (bytes[UUID_VERSION_AT] >> 4 != 7) {
        return hr_call_fail(call, row, "fails: only a UUID of version 7 has a time");
    }
    hr_i128 milliseconds = 0;
    for (int i = 0; i < UUID_TIME_BYTES; i++) {
        milliseconds = milliseconds << 8 | bytes[i];
    }
    return hr_call_return_exact(call, row, milliseconds * 1000);
}

static const hr_expr *bind_time_of(hr_site *site) {
    const hr_type *type = hr_type_temporal(site->builder->arena, HR_TYPE_TIMESTAMP, HR_UNIT_MICRO,
                                           "UTC", site->builder->err);
    return hr_site_finish(site, type, (hr_routine){.row = time_of});
}

const hr_function hr_random_functions[] = {
    /// # random
    /// `random()`: A float64 that is at least 0 and below 1.
    {"random", ":d", .row = fraction, .is_volatile = true},
    /// `uuid()`: A random UUID.
    {"uuid", ":u", .row = make_uuid, .variant = 4, .is_volatile = true},
    /// `uuidv7()`: A random UUID that starts with the time.
    {"uuidv7", ":u", .row = make_uuid, .variant = 7, .is_volatile = true},
    /// `uuid_extract_version(u)`, `uuid_extract_timestamp(u)`: A UUID's version, and the time in
    ///   one of version 7.
    {"uuid_extract_version", "u:i", .row = version_of},
    {"uuid_extract_timestamp", "u", .bind = bind_time_of},
    {0},
};
