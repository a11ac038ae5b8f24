// Blocks are listed newest first, except that the one being filled always leads.
#include "memory/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "memory/poison.h"

#define ALIGNMENT 16
#define FIRST_BLOCK_BYTES ((size_t)1024)
#define BLOCK_BYTES_MAX HR_MIB      // Growth stops here, which bounds the unused room.
#define KEPT_BYTES_MAX (4 * HR_MIB) // The most that a reset keeps.
#define PAGED_BYTES_MIN (16 * HR_KIB)
#define PAGED_WASTE_DIVISOR 8 // Rounding a block up to whole pages may add an eighth to it.
#define REDZONE_BYTES (HR_POISONING ? 8 : 0)

struct hr_arena_block {
    _Alignas(ALIGNMENT) hr_arena_block *next;
    size_t size_bytes; // With this header.
};

struct hr_arena_cleanup {
    hr_arena_cleanup *next;
    void (*run)(void *);
    void *context;
};

static void start_filling(hr_arena *arena, hr_arena_block *block) {
    arena->next = (char *)(block + 1);
    arena->end = (char *)block + block->size_bytes;
    hr_poison(arena->next, block->size_bytes - sizeof *block);
}

static bool is_paged(size_t block_bytes) {
    return block_bytes >= PAGED_BYTES_MIN && block_bytes % HR_PAGE_BYTES == 0;
}

void hr_arena_expect(hr_arena *arena, size_t size_bytes) {
    const size_t needed_bytes = sizeof(hr_arena_block) + size_bytes;
    const size_t paged_bytes = hr_align_up(needed_bytes, HR_PAGE_BYTES);
    if (is_paged(paged_bytes) && paged_bytes - needed_bytes <= needed_bytes / PAGED_WASTE_DIVISOR) {
        arena->expected_bytes = paged_bytes;
    } else if (needed_bytes < FIRST_BLOCK_BYTES) {
        arena->expected_bytes = needed_bytes;
    }
}

// An arena that expects little gets just that, and then grows in steps to match.
static size_t least_block_bytes(const hr_arena *arena) {
    const bool is_small = arena->expected_bytes > 0 && arena->expected_bytes < FIRST_BLOCK_BYTES;
    return is_small ? arena->expected_bytes / 4 : FIRST_BLOCK_BYTES;
}

static void free_blocks(hr_memory *memory, hr_arena_block *block) {
    while (block != NULL) {
        hr_arena_block *const next = block->next;
        (is_paged(block->size_bytes) ? hr_free_pages : hr_free)(memory, block, block->size_bytes);
        block = next;
    }
}

static void *allocate_in_new_block(hr_arena *arena, size_t size_bytes, hr_error *err) {
    if (size_bytes > SIZE_MAX / 2) {
        (void)hr_memory_fail(arena->memory, size_bytes, err);
        return NULL;
    }
    const size_t needed_bytes = sizeof(hr_arena_block) + size_bytes + REDZONE_BYTES;
    // A query has dozens of arenas, each with a block that is partly empty. At 1/128 of the limit
    // for each, their unused room stays a small part even of a small budget.
    const size_t ceiling_bytes = HR_MIN(BLOCK_BYTES_MAX, hr_memory_limit(arena->memory) / 128);
    // Growing by an eighth bounds the unused room, which a cached slice would hold for good.
    size_t usual_bytes =
        HR_MAX(HR_MIN(arena->size_bytes / 8, ceiling_bytes), least_block_bytes(arena));
    // A request for over a quarter of a block gets one to itself. So no more than that is left
    // unused when the arena moves on to a new block.
    const bool alone = arena->blocks != NULL && needed_bytes > usual_bytes / 4;
    if (arena->blocks == NULL) {
        usual_bytes = HR_MAX(usual_bytes, arena->expected_bytes);
    }
    const size_t block_bytes =
        hr_align_up(alone ? needed_bytes : HR_MAX(needed_bytes, usual_bytes), ALIGNMENT);
    hr_arena_block *const block =
        (is_paged(block_bytes) ? hr_alloc_pages : hr_alloc)(arena->memory, block_bytes, err);
    if (block == NULL) {
        return NULL;
    }
    hr_arena_block **const link = alone ? &arena->blocks->next : &arena->blocks;
    *block = (hr_arena_block){.next = *link, .size_bytes = block_bytes};
    *link = block;
    arena->size_bytes += block_bytes;
    hr_poison(block + 1, block_bytes - sizeof *block);
    hr_unpoison(block + 1, size_bytes);
    if (!alone) {
        arena->next = (char *)block + needed_bytes;
        arena->end = (char *)block + block_bytes;
    }
    return block + 1;
}

static void *allocate(hr_arena *arena, size_t size_bytes, size_t alignment, hr_error *err) {
    const size_t room_bytes = (uintptr_t)arena->end - (uintptr_t)arena->next;
    const size_t padding_bytes = -(uintptr_t)arena->next & (alignment - 1);
    if (HR_UNLIKELY(arena->next == NULL || size_bytes > room_bytes ||
                    padding_bytes + REDZONE_BYTES > room_bytes - size_bytes)) {
        return allocate_in_new_block(arena, size_bytes, err);
    }
    char *const start = arena->next + padding_bytes;
    arena->next = start + size_bytes + REDZONE_BYTES;
    hr_unpoison(start, size_bytes);
    return start;
}

void *hr_arena_alloc(hr_arena *arena, size_t size_bytes, hr_error *err) {
    return allocate(arena, size_bytes, ALIGNMENT, err);
}

void *hr_arena_array(hr_arena *arena, size_t count, size_t item_bytes, hr_error *err) {
    size_t size_bytes = 0;
    if (__builtin_mul_overflow(count, item_bytes, &size_bytes)) {
        (void)hr_memory_fail(arena->memory, SIZE_MAX, err);
        return NULL;
    }
    void *const items = hr_arena_alloc(arena, size_bytes, err);
    if (items != NULL) {
        memset(items, 0, size_bytes);
    }
    return items;
}

char *hr_arena_copy_text(hr_arena *arena, const char *text, size_t size, hr_error *err) {
    char *const copy = allocate(arena, size + 1, 1, err);
    if (copy == NULL) {
        return NULL;
    }
    if (size > 0) {
        memcpy(copy, text, size);
    }
    copy[size] = '\0';
    return copy;
}

char *hr_arena_printf(hr_arena *arena, hr_error *err, const char *format, ...) {
    va_list values;
    va_start(values, format);
    const int size = vsnprintf(NULL, 0, format, values);
    va_end(values);
    char *const text = allocate(arena, size < 0 ? SIZE_MAX : (size_t)size + 1, 1, err);
    if (text != NULL) {
        va_start(values, format);
        (void)vsnprintf(text, (size_t)size + 1, format, values);
        va_end(values);
    }
    return text;
}

hr_status hr_arena_defer(hr_arena *arena, void (*cleanup)(void *), void *context, hr_error *err) {
    hr_arena_cleanup *const deferred = hr_arena_alloc(arena, sizeof *deferred, err);
    if (deferred == NULL) {
        cleanup(context);
        return HR_NO_MEMORY;
    }
    *deferred = (hr_arena_cleanup){.next = arena->cleanups, .run = cleanup, .context = context};
    arena->cleanups = deferred;
    return HR_OK;
}

static void run_cleanups(hr_arena *arena) {
    while (arena->cleanups != NULL) {
        const hr_arena_cleanup *const cleanup = arena->cleanups;
        arena->cleanups = cleanup->next;
        cleanup->run(cleanup->context);
    }
}

void hr_arena_reset(hr_arena *arena) {
    run_cleanups(arena);
    if (arena->blocks == NULL) {
        return;
    }
    // One unusually large turn of a loop must not hold its memory for all the turns after it. Every
    // lane has such arenas, so each keeps no more than 1/32 of a small limit.
    const size_t kept_bytes_max = HR_MIN(KEPT_BYTES_MAX, hr_memory_limit(arena->memory) / 32);
    if (arena->blocks->next == NULL && arena->size_bytes <= kept_bytes_max) {
        start_filling(arena, arena->blocks);
        return;
    }
    // The next turn probably needs as much as this one did, so it gets that in one block.
    const size_t expected_bytes = HR_MIN(arena->size_bytes, kept_bytes_max);
    hr_arena_release(arena);
    arena->expected_bytes = hr_align_down(expected_bytes, ALIGNMENT);
}

void hr_arena_release(hr_arena *arena) {
    run_cleanups(arena);
    // The arena may itself live in one of its blocks.
    const hr_arena ended = *arena;
    *arena = hr_arena_make(arena->memory);
    free_blocks(ended.memory, ended.blocks);
}
