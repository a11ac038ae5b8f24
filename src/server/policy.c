#include "server/policy.h"

#include <nettle/base16.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <stdlib.h>
#include <string.h>

#include "server/system.h"

#define DIGEST_PREFIX "sha256:"

struct server_block {
    server_block *next;
    max_align_t bytes[];
};

server_policy *server_policy_make(void) {
    static const char *const all[] = {"*", NULL};
    server_policy *policy = malloc(sizeof *policy);
    if (policy != NULL) {
        *policy = (server_policy){
            .references = 1,
            .owner = {.rights = {.user = "", .readable = all, .writable = all}, .is_admin = true}};
    }
    return policy;
}

void *server_policy_alloc(server_policy *policy, size_t size) {
    server_block *block = calloc(1, sizeof *block + size);
    if (block == NULL) {
        return NULL;
    }
    block->next = policy->blocks;
    policy->blocks = block;
    return block->bytes;
}

const char *server_policy_copy(server_policy *policy, const char *text, size_t size) {
    char *copy = server_policy_alloc(policy, size + 1);
    return copy != NULL ? memcpy(copy, text, size) : NULL;
}

hr_status server_policy_set_token(server_policy *policy, const char *token, hr_error *err) {
    server_digest *digest = server_policy_alloc(policy, sizeof *digest);
    if (digest == NULL) {
        return server_fail(err, HR_NO_MEMORY, "out of memory");
    }
    *digest = server_digest_of(token);
    policy->owner.tokens = digest;
    policy->owner.token_count = 1;
    return hr_pg_secret_make(token, &policy->owner.password, err);
}

server_policy *server_policy_retain(server_policy *policy) {
    policy->references++;
    return policy;
}

void server_policy_release(server_policy *policy) {
    if (policy == NULL || --policy->references > 0) {
        return;
    }
    while (policy->blocks != NULL) {
        server_block *block = policy->blocks;
        policy->blocks = block->next;
        free(block);
    }
    if (policy->certificate != NULL) {
        gnutls_certificate_free_credentials(policy->certificate);
    }
    free(policy);
}

bool server_policy_needs_proof(const server_policy *policy) {
    return policy->user_count > 0 || policy->owner.token_count > 0;
}

const server_user *server_policy_user_named(const server_policy *policy, const char *name) {
    for (size_t i = 0; i < policy->user_count; i++) {
        if (strcmp(policy->users[i].rights.user, name) == 0) {
            return &policy->users[i];
        }
    }
    return policy->user_count == 0 ? &policy->owner : NULL;
}

static bool has_token(const server_user *user, const server_digest *digest) {
    for (size_t i = 0; i < user->token_count; i++) {
        if (memeql_sec(&user->tokens[i], digest, sizeof *digest)) {
            return true;
        }
    }
    return false;
}

const server_user *server_policy_user_with_token(const server_policy *policy,
                                                 const server_digest *token) {
    for (size_t i = 0; i < policy->user_count; i++) {
        if (has_token(&policy->users[i], token)) {
            return &policy->users[i];
        }
    }
    return has_token(&policy->owner, token) ? &policy->owner : NULL;
}

// The owner's password gets a new salt in each policy, so its token stands for it.
server_digest server_user_fingerprint(const server_user *user) {
    if (user->rights.user[0] != '\0') {
        return server_digest_of(hr_pg_secret_show(&user->password).text);
    }
    return user->token_count > 0 ? user->tokens[0] : (server_digest){0};
}

server_digest server_digest_of(const char *token) {
    server_digest digest;
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, strlen(token), (const uint8_t *)token);
    sha256_digest(&hash, sizeof digest.bytes, digest.bytes);
    return digest;
}

server_digest_text server_digest_show(const server_digest *digest) {
    server_digest_text result = {DIGEST_PREFIX};
    base16_encode_update(result.text + strlen(DIGEST_PREFIX), sizeof digest->bytes, digest->bytes);
    return result;
}

bool server_digest_parse(const char *text, server_digest *out) {
    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    size_t size = sizeof out->bytes;
    return strlen(text) == sizeof(server_digest_text) - 1 &&
           strncmp(text, DIGEST_PREFIX, strlen(DIGEST_PREFIX)) == 0 &&
           base16_decode_update(&decoder, &size, out->bytes, 2 * sizeof out->bytes,
                                text + strlen(DIGEST_PREFIX)) &&
           size == sizeof out->bytes;
}
