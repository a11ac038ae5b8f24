#include "load/statistics.h"

#include <math.h>
#include <string.h>

#include "base/cpu.h"
#include "load/loader.h"

typedef struct {
    hr_extremes extremes;
    bool has_null;
    bool has_nan;
    bool has_value;
} summary;

_Static_assert(sizeof(summary) == sizeof(hr_note), "a summary is kept as a note");

#define HR_IS_NAN(value) false
#define HR_T int8_t
#define HR_NAME widen_i8
#define HR_LEAST INT8_MIN
#define HR_GREATEST INT8_MAX
#include "load/extremes.inc"
#define HR_T int16_t
#define HR_NAME widen_i16
#define HR_LEAST INT16_MIN
#define HR_GREATEST INT16_MAX
#include "load/extremes.inc"
#define HR_T int32_t
#define HR_NAME widen_i32
#define HR_LEAST INT32_MIN
#define HR_GREATEST INT32_MAX
#include "load/extremes.inc"
#define HR_T int64_t
#define HR_NAME widen_i64
#define HR_LEAST INT64_MIN
#define HR_GREATEST INT64_MAX
#include "load/extremes.inc"
#define HR_T uint8_t
#define HR_NAME widen_u8
#define HR_LEAST 0
#define HR_GREATEST UINT8_MAX
#include "load/extremes.inc"
#define HR_T uint16_t
#define HR_NAME widen_u16
#define HR_LEAST 0
#define HR_GREATEST UINT16_MAX
#include "load/extremes.inc"
#define HR_T uint32_t
#define HR_NAME widen_u32
#define HR_LEAST 0
#define HR_GREATEST UINT32_MAX
#include "load/extremes.inc"
#define HR_T uint64_t
#define HR_NAME widen_u64
#define HR_LEAST 0
#define HR_GREATEST UINT64_MAX
#include "load/extremes.inc"
#undef HR_IS_NAN

#define HR_IS_NAN(value) (isnan(value) != 0)
#define HR_T float
#define HR_NAME widen_f32
#define HR_LEAST (-INFINITY)
#define HR_GREATEST INFINITY
#include "load/extremes.inc"
#define HR_T double
#define HR_NAME widen_f64
#define HR_LEAST (-INFINITY)
#define HR_GREATEST INFINITY
#include "load/extremes.inc"
#undef HR_IS_NAN

// False for a storage that is not learned.
static HR_ALWAYS_INLINE bool widen(const hr_vector *vector, summary *seen) {
    switch (vector->storage) {
    case HR_STORAGE_I8:
        widen_i8(vector, seen);
        return true;
    case HR_STORAGE_I16:
        widen_i16(vector, seen);
        return true;
    case HR_STORAGE_I32:
        widen_i32(vector, seen);
        return true;
    case HR_STORAGE_I64:
        widen_i64(vector, seen);
        return true;
    case HR_STORAGE_U8:
        widen_u8(vector, seen);
        return true;
    case HR_STORAGE_U16:
        widen_u16(vector, seen);
        return true;
    case HR_STORAGE_U32:
        widen_u32(vector, seen);
        return true;
    case HR_STORAGE_U64:
        widen_u64(vector, seen);
        return true;
    case HR_STORAGE_F32:
        widen_f32(vector, seen);
        return true;
    case HR_STORAGE_F64:
        widen_f64(vector, seen);
        return true;
    default:
        return false;
    }
}

#if HR_HAS_AVX2_KERNELS
HR_AVX2 static bool widen_avx2(const hr_vector *vector, summary *seen) {
    return widen(vector, seen);
}
#endif

static bool widen_with(const hr_vector *vector, summary *seen, bool simd) {
#if HR_HAS_AVX2_KERNELS
    if (simd) {
        return widen_avx2(vector, seen);
    }
#else
    (void)simd;
#endif
    return widen(vector, seen);
}

void hr_statistics_learn(const hr_store *store, const hr_slice_key *key, const hr_vector *pieces,
                         uint32_t piece_count) {
    hr_note note;
    if (hr_loader_get_note(store->loader, key, &note)) {
        return;
    }
    summary seen = {0};
    for (uint32_t i = 0; i < piece_count; i++) {
        if (pieces[i].encoding != HR_FLAT || !widen_with(&pieces[i], &seen, store->simd)) {
            return;
        }
        seen.has_null |= pieces[i].validity != NULL;
    }
    memcpy(&note, &seen, sizeof note);
    hr_loader_put_note(store->loader, key, &note);
}

hr_bounds hr_statistics_recall(const hr_store *store, const hr_slice_key *key,
                               hr_extremes *extremes) {
    hr_note note;
    if (!hr_loader_get_note(store->loader, key, &note)) {
        return (hr_bounds){0};
    }
    summary seen;
    memcpy(&seen, &note, sizeof seen);
    *extremes = seen.extremes;
    return (hr_bounds){.known = true,
                       .has_null = seen.has_null,
                       .has_nan = seen.has_nan,
                       .has_value = seen.has_value,
                       .min = seen.has_value ? &extremes->min : NULL,
                       .max = seen.has_value ? &extremes->max : NULL};
}
