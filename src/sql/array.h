// array.h: an array that grows in an arena. Zero is empty. Items move when it grows.
#pragma once

#include "memory/arena.h"

#define HR_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count;                                                                            \
        uint32_t capacity;                                                                         \
    }

// Appends a value, which may be a compound literal, and yields a status.
#define HR_APPEND(arena, array, err, ...)                                                          \
    (hr_array_make_room(arena, (void *)&(array)->items, (array)->count, &(array)->capacity,        \
                        sizeof(__typeof__(*(array)->items)), err)                                  \
         ? ((array)->items[(array)->count++] = (__VA_ARGS__), HR_OK)                               \
         : HR_NO_MEMORY)

// `items` is the address of the pointer to the items. False with `err` filled on failure.
HR_MUST_USE bool hr_array_make_room(hr_arena *arena, void *items, uint32_t count,
                                    uint32_t *capacity, size_t item_bytes, hr_error *err);
