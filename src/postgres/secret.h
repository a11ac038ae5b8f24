// secret.h: a password as SCRAM-SHA-256 stores it (RFC 5802 and RFC 7677). It lets a server check
// a client, but lets nobody log in. Nettle has the primitives.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "headrace.h"

#define HR_PG_KEY_BYTES 32
#define HR_PG_SALT_BYTES_MAX 48

typedef struct {
    uint32_t iterations; // 0 for no secret.
    uint32_t salt_size;
    uint8_t salt[HR_PG_SALT_BYTES_MAX];
    uint8_t stored_key[HR_PG_KEY_BYTES];
    uint8_t server_key[HR_PG_KEY_BYTES];
} hr_pg_secret;

// With a random salt. Refuses a password that clients would not all send alike.
HR_MUST_USE hr_status hr_pg_secret_make(const char *password, hr_pg_secret *out, hr_error *err);
bool hr_pg_secret_matches(const hr_pg_secret *secret, const char *password);

// One that no password matches, for a user who has none, so that a stranger cannot tell which users
// exist. It is always the same for one `key` and `user`.
hr_pg_secret hr_pg_secret_decoy(const uint8_t key[HR_PG_KEY_BYTES], const char *user);

// SCRAM-SHA-256$ITERATIONS:SALT$STORED_KEY:SERVER_KEY, as in PostgreSQL's pg_authid.
typedef struct {
    char text[200];
} hr_pg_secret_text;
hr_pg_secret_text hr_pg_secret_show(const hr_pg_secret *secret);
bool hr_pg_secret_parse(const char *text, hr_pg_secret *out);

// Fills `out` from the kernel's generator. `size` is at most 256.
HR_MUST_USE hr_status hr_pg_random(void *out, size_t size, hr_error *err);
