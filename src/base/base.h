// base.h: the types, attributes and assertions that every file uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "headrace.h"

#define HR_KIB ((size_t)1 << 10)
#define HR_MIB ((size_t)1 << 20)
#define HR_GIB ((size_t)1 << 30)

#define HR_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define HR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define HR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define HR_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define HR_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define HR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define HR_ALWAYS_INLINE __attribute__((always_inline)) inline
#define HR_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

// For our own bugs, in every build: stopping is better than a wrong answer. Input never trips it.
#define HR_ASSERT(condition)                                                                       \
    (HR_LIKELY(condition) ? (void)0 : hr_assert_failed(#condition, __FILE__, __LINE__))
#define HR_UNREACHABLE() hr_assert_failed("unreachable", __FILE__, __LINE__)

_Noreturn void hr_assert_failed(const char *condition, const char *file, int line);

// Arrow promises only 8-byte alignment, so these must not assume 16.
typedef __int128 hr_i128 __attribute__((aligned(8)));
typedef unsigned __int128 hr_u128 __attribute__((aligned(8)));

// Borrowed bytes, with no terminator. `data` is never NULL, so it is always safe to pass on.
typedef struct {
    const char *data;
    size_t size;
} hr_bytes;

static inline hr_bytes hr_bytes_of(const char *text) {
    return (hr_bytes){text, strlen(text)};
}

static HR_ALWAYS_INLINE bool hr_bytes_equal(hr_bytes a, hr_bytes b) {
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool hr_bytes_start_with(hr_bytes text, hr_bytes start) {
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

static inline bool hr_bytes_end_with(hr_bytes text, hr_bytes end) {
    return text.size >= end.size &&
           memcmp(text.data + text.size - end.size, end.data, end.size) == 0;
}

// `alignment` is a power of two.
static inline uint64_t hr_align_down(uint64_t value, uint64_t alignment) {
    return value & ~(alignment - 1);
}

static inline uint64_t hr_align_up(uint64_t value, uint64_t alignment) {
    return hr_align_down(value + alignment - 1, alignment);
}

static inline uint64_t hr_divide_up(uint64_t value, uint64_t divisor) {
    return value / divisor + (value % divisor != 0);
}
