// bit_and, bit_or and bit_xor of integers. One state serves all three.
#include "aggregate/fold_rows.h"
#include "expr/key.h"

typedef enum { BIT_AND, BIT_OR, BIT_XOR } operation;

// A row sets each bit in `ones` or in `zeros`, so a state with neither has had no row.
typedef struct {
    uint64_t ones;
    uint64_t zeros;
    uint64_t parity;
} bit_state;

static void merge(void *state, const void *more) {
    bit_state *a = state;
    const bit_state *b = more;
    *a = (bit_state){a->ones | b->ones, a->zeros | b->zeros, a->parity ^ b->parity};
}

static void add(void *state, const hr_vector *arguments, uint32_t row) {
    const uint64_t bits = (uint64_t)hr_key_at(arguments->storage, arguments->data, row);
    merge(state, &(bit_state){bits, ~bits, bits});
}

static bool give(const hr_aggregate *aggregate, const void *state, void *out) {
    const bit_state *of = state;
    const uint64_t results[] = {
        [BIT_AND] = ~of->zeros, [BIT_OR] = of->ones, [BIT_XOR] = of->parity};
    memcpy(out, &results[aggregate->entry->variant],
           hr_storage_bytes(hr_type_storage(aggregate->type)));
    return (of->ones | of->zeros) != 0;
}

static hr_status bind_bits(hr_expr_builder *builder, hr_aggregate *aggregate,
                           const hr_expr **arguments) {
    static const hr_row_fold fold = {sizeof(bit_state), add, merge, give};
    const hr_type *type = hr_type_value(arguments[0]->type);
    type = type->kind == HR_TYPE_NULL ? hr_type_of(HR_TYPE_INT64) : type;
    if (!hr_type_is_integer(type)) {
        return hr_aggregate_refuse_type(aggregate, builder->err);
    }
    HR_TRY(hr_aggregate_convert(builder, arguments, type));
    return hr_row_fold_bind(builder, aggregate, &fold, type);
}

const hr_aggregate_entry hr_bitwise_aggregates[] = {
    /// # totals
    /// `bit_and(x)`, `bit_or(x)`, `bit_xor(x)`: The bits of integers combined, in the type of `x`.
    {"bit_and", 1, 1, bind_bits, .merges_its_results = true, .variant = BIT_AND},
    {"bit_or", 1, 1, bind_bits, .merges_its_results = true, .variant = BIT_OR},
    {"bit_xor", 1, 1, bind_bits, .variant = BIT_XOR},
    {0},
};
