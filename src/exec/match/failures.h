// failures.h: a set of keys, each some words long, that forgets what it has no room for.
#pragma once

#include "memory/memory.h"

// Zero, but for the first three members, is empty.
typedef struct {
    hr_memory *memory;
    uint32_t key_words;
    size_t limit_bytes;

    uint64_t *keys;
    size_t slot_count;
    size_t added_count; // The table grows when this passes its size, so a user may restart it.
} hr_failures;

// No key's first word is 0.
bool hr_failures_have(const hr_failures *self, const uint64_t *key);
HR_MUST_USE hr_status hr_failures_add(hr_failures *self, const uint64_t *key, hr_error *err);
void hr_failures_release(hr_failures *self);
