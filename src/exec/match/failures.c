#include "exec/match/failures.h"

#include <string.h>

#include "vector/hash.h"

#define SLOTS_MIN 1024
#define GROWTH 4

static size_t key_bytes(const hr_failures *self) {
    return self->key_words * sizeof *self->keys;
}

static uint64_t *slot_of(const hr_failures *self, const uint64_t *key) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < self->key_words; i++) {
        hash = hr_hash_word(hash ^ key[i]);
    }
    return self->keys + ((hash & (self->slot_count - 1)) * self->key_words);
}

bool hr_failures_have(const hr_failures *self, const uint64_t *key) {
    return self->keys != NULL && memcmp(slot_of(self, key), key, key_bytes(self)) == 0;
}

static hr_status grow(hr_failures *self, hr_error *err) {
    hr_failures larger = *self;
    larger.slot_count = HR_MAX(GROWTH * self->slot_count, (size_t)SLOTS_MIN);
    larger.keys = hr_alloc_zeroed(self->memory, larger.slot_count * key_bytes(self), err);
    if (larger.keys == NULL) {
        return HR_NO_MEMORY;
    }
    for (size_t i = 0; self->keys != NULL && i < self->slot_count; i++) {
        const uint64_t *key = self->keys + (i * self->key_words);
        if (*key != 0) {
            memcpy(slot_of(&larger, key), key, key_bytes(self));
        }
    }
    hr_failures_release(self);
    *self = larger;
    return HR_OK;
}

hr_status hr_failures_add(hr_failures *self, const uint64_t *key, hr_error *err) {
    if (self->keys == NULL || (++self->added_count > self->slot_count / 2 &&
                               GROWTH * self->slot_count * key_bytes(self) <= self->limit_bytes)) {
        HR_TRY(grow(self, err));
    }
    memcpy(slot_of(self, key), key, key_bytes(self));
    return HR_OK;
}

void hr_failures_release(hr_failures *self) {
    hr_free(self->memory, self->keys, self->slot_count * key_bytes(self));
    self->keys = NULL;
    self->slot_count = 0;
}
