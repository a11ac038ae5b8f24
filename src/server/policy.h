// policy.h: the part of the server's settings that a reload replaces: its users, and its
// certificate. One thread makes a policy. After that it never changes, and
// any thread may hold it.
#pragma once

#include <gnutls/gnutls.h>
#include <stdatomic.h>

#include "postgres/postgres.h"

#define SERVER_USER_NAME_BYTES_MAX 63 // PostgreSQL's limit.

typedef struct {
    uint8_t bytes[32];
} server_digest;

typedef struct {
    hr_rights rights;
    hr_pg_secret password;
    const server_digest *tokens;
    size_t token_count;
    uint32_t query_count_max; // Under way at once; or 0, for no limit but the engine's.
    bool is_admin;            // Sees and cancels the queries of all.
} server_user;

typedef struct server_block server_block;

typedef struct {
    _Atomic uint32_t references;
    server_block *blocks;
    server_user *users;
    size_t user_count;
    // Where there are no users, each client that is let in is this one. It has all rights, no name,
    // and the server's token if there is one.
    server_user owner;
    gnutls_certificate_credentials_t certificate; // NULL without TLS.
} server_policy;

// NULL if there is no memory.
server_policy *server_policy_make(void);
// Zeros that last as long as the policy; or NULL.
void *server_policy_alloc(server_policy *policy, size_t size);
// Of `size` bytes, with a NUL after them; or NULL.
const char *server_policy_copy(server_policy *policy, const char *text, size_t size);
// Gives the owner this token, which is also its password.
HR_MUST_USE hr_status server_policy_set_token(server_policy *policy, const char *token,
                                              hr_error *err);

server_policy *server_policy_retain(server_policy *policy);
// Accepts NULL.
void server_policy_release(server_policy *policy);

// Whether a client must show a password or a token.
bool server_policy_needs_proof(const server_policy *policy);

// These give NULL if there is none. Where there are no users, any name is the owner's.
const server_user *server_policy_user_named(const server_policy *policy, const char *name);
const server_user *server_policy_user_with_token(const server_policy *policy,
                                                 const server_digest *token);

// Equal for two users, or one in two policies, only if the same password lets them in.
server_digest server_user_fingerprint(const server_user *user);

// Tokens are long and random, so a plain SHA-256 keeps them safe. It is written sha256:HEX.
typedef struct {
    char text[sizeof "sha256:" + 2 * sizeof(server_digest)];
} server_digest_text;
server_digest server_digest_of(const char *token);
server_digest_text server_digest_show(const server_digest *digest);
bool server_digest_parse(const char *text, server_digest *out);
