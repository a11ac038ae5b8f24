// Cryptographic digests, and a quick hash.
#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>

#include "expr/function.h"
#include "vector/hash.h"

// `out` has room for the digest of the function's algorithm, which is its detail.
static hr_status digest(hr_call *call, uint32_t row, uint8_t *out) {
    const struct nettle_hash *algorithm = call->expr->function->detail;
    const hr_bytes bytes = HR_ARGUMENT(call, hr_bytes, 0, row);
    struct sha512_ctx context; // The largest of them.
    HR_ASSERT(algorithm->context_size <= sizeof context);
    algorithm->init(&context);
    for (size_t at = 0; at < bytes.size; at += HR_CHECKPOINT_WORK) {
        const size_t size = HR_MIN(bytes.size - at, HR_CHECKPOINT_WORK);
        algorithm->update(&context, size, (const uint8_t *)bytes.data + at);
        HR_TRY(hr_checkpoint(size, call->err));
    }
    algorithm->digest(&context, algorithm->digest_size, out);
    return HR_OK;
}

static hr_status digest_as_text(hr_call *call, uint32_t row) {
    const struct nettle_hash *algorithm = call->expr->function->detail;
    uint8_t bytes[SHA512_DIGEST_SIZE];
    char text[BASE16_ENCODE_LENGTH(sizeof bytes)];
    HR_TRY(digest(call, row, bytes));
    base16_encode_update(text, algorithm->digest_size, bytes);
    hr_buffer_append(call->text, text, BASE16_ENCODE_LENGTH((size_t)algorithm->digest_size));
    return hr_call_return_text(call, row);
}

// The variant says which 64 bits.
static hr_status digest_as_number(hr_call *call, uint32_t row) {
    uint64_t words[2] = {0};
    HR_TRY(digest(call, row, (uint8_t *)words));
    HR_RESULT(call, uint64_t, row) = words[call->expr->function->variant];
    return HR_OK;
}

static const hr_expr *bind_digest(hr_site *site) {
    hr_row_function *const compute = site->function->row;
    return hr_site_type(site, 0)->kind == HR_TYPE_BINARY || hr_site_accept(site, 0, 's')
               ? hr_site_finish(
                     site, hr_type_of(compute == digest_as_text ? HR_TYPE_STRING : HR_TYPE_UINT64),
                     (hr_routine){.row = compute})
               : NULL;
}

// Samples such as hash(user_id) % 100 = 0 pick the same rows as in DuckDB, so these are its
// numbers.
#define NULL_HASH UINT64_C(0xBF58476D1CE4E5B9)
#define MIXER UINT64_C(0xD6E8FEB86659FD93)

static uint64_t hash_of_bytes(hr_bytes bytes) {
    uint64_t hash = UINT64_C(0xE17A1465) ^ (bytes.size * UINT64_C(0xC6A4A7935BD1E995));
    for (size_t at = 0; at < bytes.size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, bytes.data + at, HR_MIN(bytes.size - at, sizeof word));
        hash = (hash ^ word) * MIXER;
    }
    return hr_hash_word(hash);
}

static uint64_t hash_of(const hr_call *call, uint32_t argument, uint32_t row) {
    const hr_vector *vector = &call->arguments[argument];
    if (!hr_vector_is_valid(vector, row)) {
        return NULL_HASH;
    }
    if (vector->storage == HR_STORAGE_BYTES) {
        return hash_of_bytes(HR_ARGUMENT(call, hr_bytes, argument, row));
    }
    if (!hr_storage_in(vector->storage, HR_STORAGES_INTEGER)) {
        return hr_vector_hash_row(vector, row);
    }
    const uint64_t bits = (uint64_t)hr_call_key(call, argument, row);
    return hr_hash_word(hr_storage_bytes(vector->storage) < sizeof bits ? (uint32_t)bits : bits);
}

static hr_status hash_row(hr_call *call, uint32_t row) {
    uint64_t hash = hash_of(call, 0, row);
    for (uint32_t i = 1; i < call->argument_count; i++) {
        hash = ((hash ^ (hash >> 32)) * MIXER) ^ hash_of(call, i, row);
    }
    HR_RESULT(call, uint64_t, row) = hash;
    return HR_OK;
}

static const hr_expr *bind_hash(hr_site *site) {
    return hr_site_finish(site, hr_type_of(HR_TYPE_UINT64),
                          (hr_routine){.row = hash_row, .sees_nulls = true});
}

const hr_function hr_digest_functions[] = {
    /// # encodings
    /// `md5(x)`, `sha1(x)`, `sha256(x)`: The digest of a string or binary value, in hexadecimal.
    {"md5", ".", digest_as_text, .bind = bind_digest, .detail = &nettle_md5},
    {"sha1", ".", digest_as_text, .bind = bind_digest, .detail = &nettle_sha1},
    {"sha256", ".", digest_as_text, .bind = bind_digest, .detail = &nettle_sha256},
    /// `md5_number_upper(x)`, `md5_number_lower(x)`: One half of the MD5 digest, as a uint64.
    {"md5_number_upper", ".", digest_as_number, .bind = bind_digest, .variant = 0,
     .detail = &nettle_md5},
    {"md5_number_lower", ".", digest_as_number, .bind = bind_digest, .variant = 1,
     .detail = &nettle_md5},
    /// `hash(x, ...)`: A uint64 that is never null. For integers, times and strings it is the
    ///   number that DuckDB gives.
    {"hash", ".*", .bind = bind_hash},
    {0},
};
