// scram.h: the server's side of a SCRAM-SHA-256 exchange, without channel binding.
#pragma once

#include "memory/buffer.h"
#include "postgres/secret.h"

#define HR_PG_SCRAM_MECHANISM "SCRAM-SHA-256"

// Its owner sets the first two members, and releases the second.
typedef struct {
    hr_pg_secret secret;
    hr_buffer transcript; // What both sides sign.
    char binding_flag;
    size_t nonce_offset; // In the transcript.
    size_t nonce_size;
} hr_pg_scram;

// Each takes the client's message, and appends the server's. They fail with HR_FORBIDDEN for a
// wrong password, and with HR_INVALID_ARGUMENT for a malformed message.
HR_MUST_USE hr_status hr_pg_scram_challenge(hr_pg_scram *scram, hr_bytes message, hr_buffer *out,
                                            hr_error *err);
HR_MUST_USE hr_status hr_pg_scram_verify(hr_pg_scram *scram, hr_bytes message, hr_buffer *out,
                                         hr_error *err);
