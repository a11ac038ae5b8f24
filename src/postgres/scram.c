// scram.c: secret.h and scram.h.
#include "postgres/scram.h"

#include <errno.h>
#include <nettle/base64.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/pbkdf2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#define ITERATIONS 4096 // PostgreSQL's own. A client computes them at each connection.
#define ITERATIONS_MAX 10000000
#define SALT_BYTES 16
#define NONCE_BYTES 18
#define SECRET_PREFIX HR_PG_SCRAM_MECHANISM "$"

typedef struct {
    char text[BASE64_ENCODE_RAW_LENGTH(HR_PG_SALT_BYTES_MAX) + 1];
} base64_text;

static base64_text to_base64(const uint8_t *data, size_t size) {
    base64_text result = {0};
    base64_encode_raw(result.text, size, data);
    return result;
}

// Returns the size; or 0 if it is not base64, or is more than `capacity`.
static size_t from_base64(hr_bytes text, uint8_t *out, size_t capacity) {
    uint8_t room[BASE64_DECODE_LENGTH(sizeof(base64_text))];
    size_t size = sizeof room;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (text.size >= sizeof(base64_text) ||
        !base64_decode_update(&decoder, &size, room, text.size, text.data) ||
        !base64_decode_final(&decoder) || size > capacity) {
        return 0;
    }
    memcpy(out, room, size);
    return size;
}

static void sign(const uint8_t *key, const char *data, size_t size, uint8_t *out) {
    struct hmac_sha256_ctx hmac;
    hmac_sha256_set_key(&hmac, HR_PG_KEY_BYTES, key);
    hmac_sha256_update(&hmac, size, (const uint8_t *)data);
    hmac_sha256_digest(&hmac, HR_PG_KEY_BYTES, out);
}

// In place.
static void hash_key(uint8_t *key) {
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, HR_PG_KEY_BYTES, key);
    sha256_digest(&hash, HR_PG_KEY_BYTES, key);
}

// Gives what comes before `separator`, or all that is left, and moves past it.
static hr_bytes take_until(hr_bytes *rest, char separator) {
    const char *end = memchr(rest->data, separator, rest->size);
    const hr_bytes taken = {rest->data, end != NULL ? (size_t)(end - rest->data) : rest->size};
    const size_t size = taken.size + (end != NULL);
    *rest = (hr_bytes){rest->data + size, rest->size - size};
    return taken;
}

static bool take_prefix(hr_bytes *rest, const char *prefix) {
    const size_t size = strlen(prefix);
    if (rest->size < size || memcmp(rest->data, prefix, size) != 0) {
        return false;
    }
    *rest = (hr_bytes){rest->data + size, rest->size - size};
    return true;
}

// ---- Secrets ----

hr_status hr_pg_random(void *out, size_t size, hr_error *err) {
    return getentropy(out, size) == 0 ? HR_OK
                                      : hr_fail_errno(err, errno, "cannot get random bytes");
}

static void derive_keys(const char *password, hr_pg_secret *secret) {
    uint8_t salted[HR_PG_KEY_BYTES];
    pbkdf2_hmac_sha256(strlen(password), (const uint8_t *)password, secret->iterations,
                       secret->salt_size, secret->salt, sizeof salted, salted);
    sign(salted, "Server Key", strlen("Server Key"), secret->server_key);
    sign(salted, "Client Key", strlen("Client Key"), secret->stored_key);
    hash_key(secret->stored_key);
}

// Some clients pass a password through SASLprep, and some do not. They agree where it has no
// effect.
static bool is_normalised(const char *password) {
    uint8_t *normal = NULL;
    const bool is_same = utf8proc_map((const uint8_t *)password, 0, &normal,
                                      UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE |
                                          UTF8PROC_COMPAT | UTF8PROC_IGNORE) >= 0 &&
                         strcmp((const char *)normal, password) == 0;
    free(normal);
    return is_same;
}

hr_status hr_pg_secret_make(const char *password, hr_pg_secret *out, hr_error *err) {
    if (!is_normalised(password)) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "the password must be UTF-8 in Unicode's form NFKC, with no invisible "
                       "characters, since clients send any other in different ways");
    }
    *out = (hr_pg_secret){.iterations = ITERATIONS, .salt_size = SALT_BYTES};
    HR_TRY(hr_pg_random(out->salt, SALT_BYTES, err));
    derive_keys(password, out);
    return HR_OK;
}

bool hr_pg_secret_matches(const hr_pg_secret *secret, const char *password) {
    hr_pg_secret guess = *secret;
    derive_keys(password, &guess);
    return memeql_sec(guess.stored_key, secret->stored_key, HR_PG_KEY_BYTES);
}

hr_pg_secret hr_pg_secret_decoy(const uint8_t key[HR_PG_KEY_BYTES], const char *user) {
    hr_pg_secret decoy = {.iterations = ITERATIONS, .salt_size = SALT_BYTES};
    sign(key, user, strlen(user), decoy.salt);
    return decoy;
}

hr_pg_secret_text hr_pg_secret_show(const hr_pg_secret *secret) {
    hr_pg_secret_text result;
    snprintf(result.text, sizeof result.text, SECRET_PREFIX "%u:%s$%.44s:%.44s", secret->iterations,
             to_base64(secret->salt, secret->salt_size).text,
             to_base64(secret->stored_key, HR_PG_KEY_BYTES).text,
             to_base64(secret->server_key, HR_PG_KEY_BYTES).text);
    return result;
}

bool hr_pg_secret_parse(const char *text, hr_pg_secret *out) {
    hr_bytes rest = hr_bytes_of(text);
    if (!take_prefix(&rest, SECRET_PREFIX)) {
        return false;
    }
    const hr_bytes digits = take_until(&rest, ':');
    char *end;
    const unsigned long iterations = strtoul(digits.data, &end, 10);
    *out = (hr_pg_secret){.iterations = (uint32_t)iterations};
    out->salt_size = (uint32_t)from_base64(take_until(&rest, '$'), out->salt, sizeof out->salt);
    return end == digits.data + digits.size && iterations > 0 && iterations <= ITERATIONS_MAX &&
           out->salt_size > 0 &&
           from_base64(take_until(&rest, ':'), out->stored_key, HR_PG_KEY_BYTES) ==
               HR_PG_KEY_BYTES &&
           from_base64(rest, out->server_key, HR_PG_KEY_BYTES) == HR_PG_KEY_BYTES;
}

// ---- The exchange ----

static hr_status fail_malformed(hr_error *err) {
    return hr_fail(err, HR_INVALID_ARGUMENT, "the SCRAM message is malformed");
}

// The user's name in the message does not count: PostgreSQL takes that of the startup message.
hr_status hr_pg_scram_challenge(hr_pg_scram *scram, hr_bytes message, hr_buffer *out,
                                hr_error *err) {
    scram->binding_flag = (char)(take_prefix(&message, "n,,")   ? 'n'
                                 : take_prefix(&message, "y,,") ? 'y'
                                                                : 0);
    hr_bytes rest = message;
    hr_bytes user = take_until(&rest, ',');
    hr_bytes nonce = take_until(&rest, ',');
    if (scram->binding_flag == 0 || !take_prefix(&user, "n=") || !take_prefix(&nonce, "r=")) {
        return fail_malformed(err);
    }
    uint8_t ours[NONCE_BYTES];
    HR_TRY(hr_pg_random(ours, sizeof ours, err));
    hr_buffer *transcript = &scram->transcript;
    hr_buffer_append(transcript, message.data, message.size);
    hr_buffer_append_byte(transcript, ',');
    scram->nonce_offset = transcript->size;
    hr_buffer_append_text(transcript, "r=");
    hr_buffer_append(transcript, nonce.data, nonce.size);
    hr_buffer_append_text(transcript, to_base64(ours, sizeof ours).text);
    scram->nonce_size = transcript->size - scram->nonce_offset;
    hr_buffer_printf(transcript, ",s=%s,i=%u",
                     to_base64(scram->secret.salt, scram->secret.salt_size).text,
                     scram->secret.iterations);
    HR_TRY(hr_buffer_check(transcript, err));
    hr_buffer_append(out, transcript->data + scram->nonce_offset,
                     transcript->size - scram->nonce_offset);
    return HR_OK;
}

hr_status hr_pg_scram_verify(hr_pg_scram *scram, hr_bytes message, hr_buffer *out, hr_error *err) {
    hr_buffer *transcript = &scram->transcript;
    const char *comma = memrchr(message.data, ',', message.size);
    if (comma == NULL) {
        return fail_malformed(err);
    }
    const hr_bytes signed_part = {message.data, (size_t)(comma - message.data)};
    hr_bytes encoded_proof = {comma, message.size - signed_part.size};
    hr_bytes rest = signed_part;
    // The first message's header comes again, in base64.
    const bool has_header = take_prefix(&rest, scram->binding_flag == 'n' ? "c=biws," : "c=eSws,");
    const hr_bytes nonce = take_until(&rest, ',');
    uint8_t key[HR_PG_KEY_BYTES];
    if (!has_header || nonce.size != scram->nonce_size ||
        memcmp(nonce.data, transcript->data + scram->nonce_offset, nonce.size) != 0 ||
        !take_prefix(&encoded_proof, ",p=") ||
        from_base64(encoded_proof, key, sizeof key) != sizeof key) {
        return fail_malformed(err);
    }
    hr_buffer_append_byte(transcript, ',');
    hr_buffer_append(transcript, signed_part.data, signed_part.size);
    HR_TRY(hr_buffer_check(transcript, err));
    uint8_t signature[HR_PG_KEY_BYTES];
    sign(scram->secret.stored_key, transcript->data, transcript->size, signature);
    memxor(key, signature, sizeof key);
    hash_key(key);
    if (!memeql_sec(key, scram->secret.stored_key, sizeof key)) {
        return hr_fail(err, HR_FORBIDDEN, "the password is wrong");
    }
    sign(scram->secret.server_key, transcript->data, transcript->size, signature);
    hr_buffer_printf(out, "v=%s", to_base64(signature, sizeof signature).text);
    return HR_OK;
}
