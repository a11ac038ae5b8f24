#include "cache/partials.h"

#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "vector/hash.h"

#define BUDGET_SHARE 32
#define LIMIT_BYTES_MAX (256 * HR_MIB)
#define BYTES_PER_BUCKET (4 * HR_KIB) // Of the limit. An entry is seldom under an eighth of this.

typedef struct entry entry;
struct entry {
    hr_memory *budget;
    _Atomic uint32_t references; // One is the store's, while it is listed.
    uint64_t hash;
    size_t key_bytes;
    size_t size_bytes; // Of the whole allocation.
    entry *next_in_bucket;
    TAILQ_ENTRY(entry) in_order;
    char data[]; // The key, then the value.
};

struct hr_partials {
    hr_memory *budget;
    size_t limit_bytes;
    size_t bucket_count;

    pthread_mutex_t lock; // Guards what follows. Nothing is allocated or freed under it.
    entry **buckets;      // NULL until the first value comes, so a one-shot command has none.
    size_t used_bytes;
    TAILQ_HEAD(, entry) order; // The least recently used is first.
};

static void release(void *context) {
    entry *self = context;
    if (atomic_fetch_sub(&self->references, 1) == 1) {
        hr_free(self->budget, self, self->size_bytes);
    }
}

static void release_list(entry *first) {
    while (first != NULL) {
        entry *next = first->next_in_bucket;
        release(first);
        first = next;
    }
}

// ---- These need the lock. ----

// The link that points to the key's entry, or else to NULL.
static entry **find_link(hr_partials *self, hr_bytes key, uint64_t hash) {
    entry **link = &self->buckets[hash % self->bucket_count];
    while (*link != NULL && ((*link)->hash != hash || (*link)->key_bytes != key.size ||
                             memcmp((*link)->data, key.data, key.size) != 0)) {
        link = &(*link)->next_in_bucket;
    }
    return link;
}

// Moves an entry, with the store's reference, to the list `taken`.
static void take_out(hr_partials *self, entry **link, entry **taken) {
    entry *found = *link;
    *link = found->next_in_bucket;
    TAILQ_REMOVE(&self->order, found, in_order);
    self->used_bytes -= found->size_bytes;
    found->next_in_bucket = *taken;
    *taken = found;
}

static void shrink_to(hr_partials *self, size_t size_bytes, entry **taken) {
    while (self->used_bytes > size_bytes) {
        const entry *oldest = TAILQ_FIRST(&self->order);
        take_out(self, find_link(self, (hr_bytes){oldest->data, oldest->key_bytes}, oldest->hash),
                 taken);
    }
}

// ---- These take the lock themselves. ----

static size_t reclaim(void *context, size_t wanted_bytes) {
    hr_partials *self = context;
    entry *taken = NULL;
    pthread_mutex_lock(&self->lock);
    const size_t before_bytes = self->used_bytes;
    shrink_to(self, before_bytes - HR_MIN(wanted_bytes, before_bytes), &taken);
    const size_t freed_bytes = before_bytes - self->used_bytes;
    pthread_mutex_unlock(&self->lock);
    release_list(taken);
    return freed_bytes;
}

hr_status hr_partials_open(hr_memory *budget, hr_partials **out, hr_error *err) {
    hr_partials *self = *out = hr_alloc_zeroed(budget, sizeof *self, err);
    if (self == NULL) {
        return HR_NO_MEMORY;
    }
    self->budget = budget;
    self->limit_bytes = HR_MIN(hr_memory_limit(budget) / BUDGET_SHARE, LIMIT_BYTES_MAX);
    self->bucket_count = self->limit_bytes / BYTES_PER_BUCKET + 1;
    pthread_mutex_init(&self->lock, NULL);
    TAILQ_INIT(&self->order);
    hr_memory_add_reclaimer(budget, reclaim, self);
    return HR_OK;
}

static size_t buckets_bytes(const hr_partials *self) {
    return self->bucket_count * sizeof(entry *);
}

void hr_partials_close(hr_partials *partials) {
    if (partials == NULL) {
        return;
    }
    hr_memory_remove_reclaimer(partials->budget, partials);
    reclaim(partials, SIZE_MAX);
    pthread_mutex_destroy(&partials->lock);
    hr_free(partials->budget, partials->buckets,
            partials->buckets != NULL ? buckets_bytes(partials) : 0);
    hr_free(partials->budget, partials, sizeof *partials);
}

size_t hr_partials_limit_bytes(const hr_partials *partials) {
    return partials->limit_bytes;
}

bool hr_partials_is_empty(hr_partials *partials) {
    pthread_mutex_lock(&partials->lock);
    const bool is_empty = partials->used_bytes == 0;
    pthread_mutex_unlock(&partials->lock);
    return is_empty;
}

// Makes sure that there are buckets, and says whether it could.
static bool make_buckets(hr_partials *self) {
    pthread_mutex_lock(&self->lock);
    const bool has_buckets = self->buckets != NULL;
    pthread_mutex_unlock(&self->lock);
    hr_error ignored;
    entry **made =
        has_buckets ? NULL : hr_alloc_zeroed(self->budget, buckets_bytes(self), &ignored);
    if (made == NULL) {
        return has_buckets;
    }
    pthread_mutex_lock(&self->lock);
    const bool is_first = self->buckets == NULL;
    self->buckets = is_first ? made : self->buckets;
    pthread_mutex_unlock(&self->lock);
    if (!is_first) {
        hr_free(self->budget, made, buckets_bytes(self));
    }
    return true;
}

void hr_partials_put(hr_partials *partials, hr_bytes key, hr_bytes value) {
    const size_t size_bytes = sizeof(entry) + key.size + value.size;
    if (size_bytes > partials->limit_bytes || !make_buckets(partials)) {
        return;
    }
    hr_error ignored;
    entry *fresh = hr_alloc(partials->budget, size_bytes, &ignored);
    if (fresh == NULL) {
        return;
    }
    *fresh = (entry){.budget = partials->budget,
                     .references = 1,
                     .hash = hr_hash_bytes(key),
                     .key_bytes = key.size,
                     .size_bytes = size_bytes};
    memcpy(mempcpy(fresh->data, key.data, key.size), value.data, value.size);

    entry *taken = NULL;
    pthread_mutex_lock(&partials->lock);
    entry **link = find_link(partials, key, fresh->hash);
    if (*link != NULL) {
        take_out(partials, link, &taken);
    }
    fresh->next_in_bucket = *link;
    *link = fresh;
    TAILQ_INSERT_TAIL(&partials->order, fresh, in_order);
    partials->used_bytes += size_bytes;
    shrink_to(partials, partials->limit_bytes, &taken);
    pthread_mutex_unlock(&partials->lock);
    release_list(taken);
}

hr_status hr_partials_find(hr_partials *partials, hr_bytes key, hr_arena *arena, hr_bytes *value,
                           hr_error *err) {
    *value = (hr_bytes){0};
    const uint64_t hash = hr_hash_bytes(key);
    pthread_mutex_lock(&partials->lock);
    entry *found = partials->buckets != NULL ? *find_link(partials, key, hash) : NULL;
    if (found != NULL) {
        atomic_fetch_add(&found->references, 1);
        TAILQ_REMOVE(&partials->order, found, in_order);
        TAILQ_INSERT_TAIL(&partials->order, found, in_order);
    }
    pthread_mutex_unlock(&partials->lock);
    if (found == NULL) {
        return HR_OK;
    }
    HR_TRY(hr_arena_defer(arena, release, found, err));
    *value = (hr_bytes){found->data + key.size, found->size_bytes - sizeof(entry) - key.size};
    return HR_OK;
}
