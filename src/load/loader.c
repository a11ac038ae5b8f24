#include "load/loader.h"

#include <pthread.h>
#include <string.h>

#include "vector/hash.h"

#define IDLE_INFLATERS_MAX 256
#define IDLE_INFLATER_SHARE 32 // Of the budget.
#define NEWS_COUNT 1024

#define NOTE_SHARDS 16
#define NOTE_WAYS 4
#define NOTE_SHARE 64 // Of the budget.
#define NOTE_BYTES_MAX (32 * HR_MIB)

typedef struct {
    hr_slice_key key; // All zero in a free slot.
    hr_note note;
} note_slot;

// Newest first.
typedef struct {
    note_slot slots[NOTE_WAYS];
} note_set;

// It starts empty, and doubles until it has its share of the budget.
typedef struct {
    pthread_mutex_t lock;
    note_set *sets;
    size_t set_count;
    size_t added_count;
} note_shard;

struct hr_loader {
    hr_memory *memory;
    _Atomic uint32_t scan_count;
    _Atomic uint32_t fetch_count;
    _Atomic uint64_t held_bytes;

    pthread_mutex_t idle_lock;
    hr_inflater *idle[IDLE_INFLATERS_MAX];
    uint32_t idle_count;
    uint32_t idle_count_max;
    size_t idle_bytes;

    pthread_mutex_t news_lock;
    _Atomic uint64_t news_position; // Changes under the lock.
    hr_news news[NEWS_COUNT];

    note_shard notes[NOTE_SHARDS];
};

hr_status hr_loader_open(hr_memory *budget, uint32_t thread_count, hr_loader **out, hr_error *err) {
    hr_loader *loader = hr_alloc_zeroed(budget, sizeof *loader, err);
    *out = loader;
    if (loader == NULL) {
        return HR_NO_MEMORY;
    }
    loader->memory = budget;
    loader->idle_count_max = HR_MIN(2 * thread_count + 8, IDLE_INFLATERS_MAX);
    pthread_mutex_init(&loader->idle_lock, NULL);
    pthread_mutex_init(&loader->news_lock, NULL);
    for (size_t i = 0; i < NOTE_SHARDS; i++) {
        pthread_mutex_init(&loader->notes[i].lock, NULL);
    }
    return HR_OK;
}

void hr_loader_close(hr_loader *loader) {
    if (loader == NULL) {
        return;
    }
    for (uint32_t i = 0; i < loader->idle_count; i++) {
        hr_inflater_close(loader->idle[i]);
    }
    for (size_t i = 0; i < NOTE_SHARDS; i++) {
        note_shard *shard = &loader->notes[i];
        hr_free(loader->memory, shard->sets, shard->set_count * sizeof *shard->sets);
        pthread_mutex_destroy(&shard->lock);
    }
    pthread_mutex_destroy(&loader->idle_lock);
    pthread_mutex_destroy(&loader->news_lock);
    hr_free(loader->memory, loader, sizeof *loader);
}

_Atomic uint32_t *hr_loader_scan_count(hr_loader *loader) {
    return &loader->scan_count;
}

_Atomic uint64_t *hr_loader_held_bytes(hr_loader *loader) {
    return &loader->held_bytes;
}

_Atomic uint32_t *hr_loader_fetch_count(hr_loader *loader) {
    return &loader->fetch_count;
}

hr_status hr_loader_take_inflater(hr_loader *loader, hr_codec codec, hr_inflater **out,
                                  hr_error *err) {
    *out = NULL;
    pthread_mutex_lock(&loader->idle_lock);
    for (uint32_t i = loader->idle_count; i-- > 0 && *out == NULL;) {
        if (hr_inflater_codec(loader->idle[i]) == codec) {
            *out = loader->idle[i];
            loader->idle[i] = loader->idle[--loader->idle_count];
            loader->idle_bytes -= hr_inflater_size_bytes(*out);
        }
    }
    pthread_mutex_unlock(&loader->idle_lock);
    return *out != NULL ? HR_OK : hr_inflater_open(loader->memory, codec, out, err);
}

void hr_loader_return_inflater(hr_loader *loader, hr_inflater *inflater) {
    if (inflater == NULL) {
        return;
    }
    const size_t size_bytes = hr_inflater_size_bytes(inflater);
    pthread_mutex_lock(&loader->idle_lock);
    const bool kept =
        loader->idle_count < loader->idle_count_max &&
        loader->idle_bytes + size_bytes <= hr_memory_limit(loader->memory) / IDLE_INFLATER_SHARE;
    if (kept) {
        loader->idle[loader->idle_count++] = inflater;
        loader->idle_bytes += size_bytes;
    }
    pthread_mutex_unlock(&loader->idle_lock);
    if (!kept) {
        hr_inflater_close(inflater);
    }
}

static uint64_t hash_key(const hr_slice_key *key) {
    return hr_hash_bytes((hr_bytes){(const char *)key, sizeof *key});
}

static note_set *find_set(const note_shard *shard, uint64_t hash) {
    return &shard->sets[hash / NOTE_SHARDS % shard->set_count];
}

static size_t find_way(const note_set *set, const hr_slice_key *key) {
    size_t way = 0;
    while (way < NOTE_WAYS && memcmp(&set->slots[way].key, key, sizeof *key) != 0) {
        way++;
    }
    return way;
}

static void insert_note(note_shard *shard, const note_slot *slot) {
    note_set *set = find_set(shard, hash_key(&slot->key));
    const size_t way = find_way(set, &slot->key);
    shard->added_count += way == NOTE_WAYS;
    memmove(&set->slots[1], &set->slots[0], HR_MIN(way, NOTE_WAYS - 1) * sizeof *slot);
    set->slots[0] = *slot;
}

// Sets stay a quarter full on average, so that few overflow before the table stops growing.
static void grow_notes(hr_loader *loader, note_shard *shard) {
    const size_t bytes_max = HR_MIN(hr_memory_limit(loader->memory) / NOTE_SHARE, NOTE_BYTES_MAX);
    const size_t set_count =
        HR_MIN(HR_MAX(2 * shard->set_count, 16), bytes_max / NOTE_SHARDS / sizeof *shard->sets);
    if (shard->added_count < shard->set_count || set_count == shard->set_count) {
        return;
    }
    hr_error ignored;
    note_set *sets = hr_alloc_zeroed(loader->memory, set_count * sizeof *sets, &ignored);
    if (sets == NULL) {
        return;
    }
    note_set *old_sets = shard->sets;
    const size_t old_count = shard->set_count;
    shard->sets = sets;
    shard->set_count = set_count;
    shard->added_count = 0;
    for (size_t i = 0; i < old_count; i++) {
        const size_t used = find_way(&old_sets[i], &(hr_slice_key){0});
        for (size_t way = used; way-- > 0;) {
            insert_note(shard, &old_sets[i].slots[way]);
        }
    }
    hr_free(loader->memory, old_sets, old_count * sizeof *old_sets);
}

void hr_loader_put_note(hr_loader *loader, const hr_slice_key *key, const hr_note *note) {
    note_shard *shard = &loader->notes[hash_key(key) % NOTE_SHARDS];
    pthread_mutex_lock(&shard->lock);
    grow_notes(loader, shard);
    if (shard->set_count > 0) {
        insert_note(shard, &(note_slot){*key, *note});
    }
    pthread_mutex_unlock(&shard->lock);
}

bool hr_loader_get_note(hr_loader *loader, const hr_slice_key *key, hr_note *out) {
    const uint64_t hash = hash_key(key);
    note_shard *shard = &loader->notes[hash % NOTE_SHARDS];
    bool found = false;
    pthread_mutex_lock(&shard->lock);
    if (shard->set_count > 0) {
        const note_set *set = find_set(shard, hash);
        const size_t way = find_way(set, key);
        found = way < NOTE_WAYS;
        if (found) {
            *out = set->slots[way].note;
        }
    }
    pthread_mutex_unlock(&shard->lock);
    return found;
}

void hr_loader_announce(hr_loader *loader, hr_news news) {
    pthread_mutex_lock(&loader->news_lock);
    loader->news[loader->news_position++ % NEWS_COUNT] = news;
    pthread_mutex_unlock(&loader->news_lock);
}

uint64_t hr_loader_news_position(hr_loader *loader) {
    return loader->news_position;
}

bool hr_loader_read_news(hr_loader *loader, uint64_t *position, hr_news *out) {
    if (*position == loader->news_position) {
        return false;
    }
    pthread_mutex_lock(&loader->news_lock);
    if (loader->news_position - *position > NEWS_COUNT) {
        *position = loader->news_position - NEWS_COUNT;
    }
    *out = loader->news[(*position)++ % NEWS_COUNT];
    pthread_mutex_unlock(&loader->news_lock);
    return true;
}
