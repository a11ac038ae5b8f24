// approx_count_distinct: HyperLogLog (vector/sketch.h).
//
// A value becomes a 32-bit code: the leading bits of its hash, and the place of the first 1 after
// the bits that choose a register. A state is a hash set of codes, which counts almost exactly,
// until that would be larger than the registers.
#include <string.h>

#include "aggregate/function.h"
#include "base/checkpoint.h"
#include "vector/hash.h"
#include "vector/sketch.h"

#define REGISTER_BITS 14
#define REGISTER_COUNT (1U << REGISTER_BITS)
#define LEVEL_BITS 6
#define LEVEL_MAX (64 - REGISTER_BITS + 1)
#define SLOTS_MIN 4
#define CODES_MAX (REGISTER_COUNT / sizeof(uint32_t) / 2)

typedef struct {
    hr_blob table; // Codes, at most half full, with 0 for none; or a byte for each register.
    uint32_t code_count;
    bool has_registers;
} sketch;

static uint32_t code_of(uint64_t hash) {
    return (uint32_t)(hash >> (32 + LEVEL_BITS)) << LEVEL_BITS |
           hr_sketch_level(hash, REGISTER_BITS);
}

static HR_ALWAYS_INLINE void put(sketch *self, uint32_t code) {
    if (self->has_registers) {
        uint8_t *level = (uint8_t *)self->table.data + (code >> (32 - REGISTER_BITS));
        *level = (uint8_t)HR_MAX(*level, code & ((1U << LEVEL_BITS) - 1));
        return;
    }
    uint32_t *slots = (uint32_t *)self->table.data;
    const size_t mask = self->table.size / sizeof *slots - 1;
    size_t place = code >> LEVEL_BITS & mask;
    while (slots[place] != code && slots[place] != 0) {
        place = (place + 1) & mask;
    }
    self->code_count += slots[place] == 0;
    slots[place] = code;
}

// Moves the codes to a set of twice the size, or to registers.
static hr_status grow(sketch *self, bool to_registers, hr_arena *heap, hr_error *err) {
    const hr_blob old = self->table;
    const size_t size =
        to_registers ? REGISTER_COUNT : HR_MAX(2 * (size_t)old.size, SLOTS_MIN * sizeof(uint32_t));
    char *data = hr_arena_array(heap, size, 1, err);
    if (data == NULL) {
        return HR_NO_MEMORY;
    }
    *self = (sketch){{data, (uint32_t)size, (uint32_t)size}, 0, to_registers};
    for (size_t i = 0; i < old.size / sizeof(uint32_t); i++) {
        const uint32_t code = ((const uint32_t *)old.data)[i];
        if (code != 0) {
            put(self, code);
        }
    }
    return HR_OK;
}

static HR_ALWAYS_INLINE hr_status add(sketch *self, uint32_t code, hr_arena *heap, hr_error *err) {
    if (HR_UNLIKELY(self->table.size == 0)) {
        HR_TRY(grow(self, false, heap, err));
    }
    put(self, code);
    return HR_LIKELY(self->code_count <= self->table.size / sizeof code / 2)
               ? HR_OK
               : grow(self, self->code_count > CODES_MAX, heap, err);
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    uint64_t hashes[HR_CHUNK_ROWS];
    if (rows->groups != NULL) {
        hr_vector_hash(arguments, (hr_rows){rows->index, rows->count}, hashes);
        for (uint32_t i = 0; i < rows->count; i++) {
            HR_TRY(add(hr_state(states, rows->groups[i]), code_of(hashes[i]), states->heap, err));
        }
        return HR_OK;
    }
    uint32_t own_index[HR_CHUNK_ROWS];
    for (const hr_segment *at = rows->segments; at < rows->segments + rows->count; at++) {
        const uint32_t count = at->end - at->begin;
        for (uint32_t i = 0; i < count; i++) {
            own_index[i] = hr_grouped_row(rows, at->begin + i);
        }
        hr_vector_hash(arguments, (hr_rows){own_index, count}, hashes);
        sketch *self = hr_state(states, at->group);
        for (uint32_t i = 0; i < count; i++) {
            HR_TRY(add(self, code_of(hashes[i]), states->heap, err));
        }
    }
    return HR_OK;
}

static hr_status merge_one(sketch *target, const sketch *source, hr_arena *heap, hr_error *err) {
    HR_TRY(hr_checkpoint(source->table.size, err));
    if (!source->has_registers) {
        for (size_t i = 0; i < source->table.size / sizeof(uint32_t); i++) {
            const uint32_t code = ((const uint32_t *)source->table.data)[i];
            HR_TRY(code != 0 ? add(target, code, heap, err) : HR_OK);
        }
        return HR_OK;
    }
    if (!target->has_registers) {
        HR_TRY(grow(target, true, heap, err));
    }
    hr_sketch_merge((uint8_t *)target->table.data, (const uint8_t *)source->table.data,
                    REGISTER_BITS);
    return HR_OK;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        HR_TRY(merge_one(hr_state(states, into[i]), hr_state(states, from[i]), states->heap, err));
    }
    return HR_OK;
}

static bool is_sound(const void *state) {
    const sketch *self = state;
    const uint8_t form = *(const uint8_t *)&self->has_registers;
    const size_t width_bytes = form == 0 ? sizeof(uint32_t) : 1;
    bool sound = form == 0 ? self->table.size % width_bytes == 0
                           : form == 1 && self->table.size == REGISTER_COUNT;
    bool has_value = form == 0;
    for (size_t i = 0; sound && i < self->table.size / width_bytes; i++) {
        const uint32_t code = form == 0 ? ((const uint32_t *)self->table.data)[i]
                                        : ((const uint8_t *)self->table.data)[i];
        const uint32_t level = form == 0 ? code & ((1U << LEVEL_BITS) - 1) : code;
        sound = level <= LEVEL_MAX && (level > 0 || code == 0);
        has_value = has_value || level > 0;
    }
    return sound && has_value;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        const sketch *self = hr_state(states, groups[i]);
        ((int64_t *)results.data)[i] =
            self->has_registers
                ? (int64_t)hr_sketch_count((const uint8_t *)self->table.data, REGISTER_BITS)
                : self->code_count;
    }
    return HR_OK;
}

static hr_status bind_approx_count_distinct(hr_expr_builder *builder, hr_aggregate *aggregate,
                                            const hr_expr **arguments) {
    (void)builder;
    (void)arguments;
    static const hr_aggregate_function function = {.state_bytes = sizeof(sketch),
                                                   .blob_count = 1,
                                                   .ignores_repeats = true,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish,
                                                   .is_sound = is_sound};
    aggregate->function = &function;
    aggregate->type = hr_type_of(HR_TYPE_INT64);
    return HR_OK;
}

const hr_aggregate_entry hr_approx_distinct_aggregates[] = {
    /// # estimates
    /// `approx_count_distinct(x)`: An estimate of the number of different values, of any type. No
    ///   rows give 0.
    {"approx_count_distinct", 1, 1, bind_approx_count_distinct, .empty_result = HR_EMPTY_ZERO},
    {0},
};
