// histogram and histogram_exact with a list of bins. A state has a count for each bin, and one more
// for the values that fall in none.
#include "aggregate/function.h"
#include "expr/key.h"
#include "expr/nested.h"
#include "expr/node.h"
#include "vector/builder.h"

typedef struct {
    // The bins, ascending, and then the key under which the other values are counted.
    const hr_vector *keys;
    uint32_t bin_count;
} bin_rules;

static hr_status counts_of(const hr_states *states, char *group, uint64_t **out, hr_error *err) {
    hr_blob *blob = hr_state(states, group);
    if (blob->size == 0) {
        const size_t size =
            ((const bin_rules *)states->aggregate->parameters)->keys->length * sizeof **out;
        HR_TRY(hr_blob_reserve(blob, size, states->heap, err));
        memset(blob->data, 0, size);
        blob->size = (uint32_t)size;
    }
    *out = (uint64_t *)blob->data;
    return HR_OK;
}

static uint32_t bin_of(const hr_aggregate *aggregate, const hr_vector *values, uint32_t row) {
    const bin_rules *rules = aggregate->parameters;
    uint32_t low = 0;
    for (uint32_t high = rules->bin_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (hr_vector_compare(rules->keys, middle, values, row) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    const bool is_exact = aggregate->entry->variant;
    return is_exact && hr_vector_compare(rules->keys, low, values, row) != 0 ? rules->bin_count
                                                                             : low;
}

static hr_status update(const hr_states *states, const hr_vector *arguments,
                        const hr_grouped_rows *rows, hr_error *err) {
    for (uint32_t i = 0; i < rows->count; i++) {
        const hr_segment segment = hr_grouped_segment(rows, i);
        uint64_t *counts;
        HR_TRY(counts_of(states, segment.group, &counts, err));
        for (uint32_t position = segment.begin; position < segment.end; position++) {
            counts[bin_of(states->aggregate, arguments, hr_grouped_row(rows, position))]++;
        }
    }
    return HR_OK;
}

static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        const hr_blob *source = hr_state(states, from[i]);
        if (source->size == 0) {
            continue;
        }
        uint64_t *counts;
        HR_TRY(counts_of(states, into[i], &counts, err));
        HR_TRY(hr_checkpoint(source->size, err));
        for (size_t bin = 0; bin < source->size / sizeof *counts; bin++) {
            counts[bin] += ((const uint64_t *)source->data)[bin];
        }
    }
    return HR_OK;
}

static hr_status finish(const hr_states *states, char *const *groups, uint32_t count,
                        hr_results results, hr_error *err) {
    const bin_rules *rules = states->aggregate->parameters;
    uint64_t *counts = HR_NEW(results.arena, uint64_t, (size_t)count * rules->keys->length, err);
    if (counts == NULL) {
        return HR_NO_MEMORY;
    }
    hr_builder *keys;
    HR_TRY(hr_builder_open_in(results.arena, hr_type_value(states->aggregate->arguments[0]->type),
                              &keys, err));
    for (uint32_t i = 0, offset = 0; i < count; i++) {
        const hr_blob *blob = hr_state(states, groups[i]);
        if (blob->size == 0) {
            hr_bit_clear(results.validity, i);
            continue;
        }
        const uint32_t size =
            rules->bin_count + (((const uint64_t *)blob->data)[rules->bin_count] > 0);
        HR_TRY(hr_builder_append(keys, rules->keys, hr_rows_all(size), err));
        memcpy(counts + offset, blob->data, size * sizeof *counts);
        ((hr_list_entry *)results.data)[i] = (hr_list_entry){offset, size};
        offset += size;
    }
    return hr_results_set_counts(results, hr_builder_vector(keys), counts, err);
}

// As in DuckDB: the greatest value of the type, or an empty string.
static const hr_expr *key_for_others(hr_expr_builder *builder, const hr_type *type) {
    const hr_storage storage = hr_type_storage(type);
    if (storage == HR_STORAGE_BYTES) {
        return hr_node_constant(builder, type, &(hr_bytes){"", 0}, -1);
    }
    if (hr_storage_is_float(storage)) {
        return storage == HR_STORAGE_F32 ? hr_node_constant(builder, type, &(float){INFINITY}, -1)
                                         : hr_node_constant(builder, type, &(double){INFINITY}, -1);
    }
    const hr_i128 greatest = type->kind == HR_TYPE_DECIMAL ? hr_power_of_ten(type->precision) - 1
                             : type->kind == HR_TYPE_TIME  ? 86400 * hr_unit_per_second(type->unit)
                                                           : hr_key_domain(storage).high;
    return hr_node_constant(builder, type, &greatest, -1);
}

static hr_status make_keys(hr_expr_builder *builder, const hr_expr *bins, const hr_type *type,
                           bin_rules *out) {
    const hr_expr *others = key_for_others(builder, type);
    if (others == NULL) {
        return builder->err->status;
    }
    const hr_list_entry entry = *(const hr_list_entry *)bins->value.data;
    hr_vector sorted;
    hr_builder *keys;
    HR_TRY(hr_vector_slice(bins->value.children, entry.offset, entry.size, builder->arena, &sorted,
                           builder->err));
    HR_TRY(hr_builder_open_in(builder->arena, type, &keys, builder->err));
    HR_TRY(hr_builder_append(keys, &sorted, hr_rows_all(entry.size), builder->err));
    HR_TRY(hr_builder_append(keys, &others->value, hr_rows_all(1), builder->err));
    *out = (bin_rules){hr_builder_vector(keys), entry.size};
    return HR_OK;
}

static hr_status bind_binned(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments) {
    static const hr_aggregate_function function = {.state_bytes = sizeof(hr_blob),
                                                   .blob_count = 1,
                                                   .update = update,
                                                   .merge = merge,
                                                   .finish = finish};
    const int32_t position = arguments[1]->position;
    const hr_expr *first = hr_expr_call(
        builder, "subscript", (const hr_expr *[]){arguments[1], hr_expr_number(builder, "1", -1)},
        2, position);
    const hr_type *type =
        first != NULL ? hr_expr_common_type(builder, (const hr_expr *[]){arguments[0], first}, 2,
                                            aggregate->name)
                      : NULL;
    if (type == NULL) {
        return builder->err->status;
    }
    HR_TRY(hr_aggregate_convert(builder, &arguments[0], type));
    if (type->kind == HR_TYPE_UUID || type->layout == HR_LAYOUT_FIXED ||
        (!hr_storage_in(hr_type_storage(type), HR_STORAGES_NUMBER) &&
         hr_type_storage(type) != HR_STORAGE_BYTES)) {
        return hr_aggregate_refuse_type(aggregate, builder->err);
    }
    HR_TRY(hr_aggregate_convert(builder, &arguments[1],
                                hr_type_list(builder->arena, type, builder->err)));
    const hr_expr *bins = hr_expr_call(builder, "list_distinct", &arguments[1], 1, position);
    arguments[1] = hr_expr_call(builder, "list_sort", &bins, 1, position);
    bin_rules *rules = HR_NEW(builder->arena, bin_rules, 1, builder->err);
    bins = arguments[1] != NULL && rules != NULL
               ? hr_aggregate_take_setting(builder, aggregate, arguments, 1, "list of bins")
               : NULL;
    if (bins == NULL) {
        return builder->err->status;
    }
    HR_TRY(make_keys(builder, bins, type, rules));
    aggregate->parameters = rules;
    aggregate->function = &function;
    aggregate->type = hr_nested_map_type(builder, type, hr_type_of(HR_TYPE_UINT64), position);
    return aggregate->type != NULL ? HR_OK : builder->err->status;
}

// The variant says whether a value must equal its bin.
const hr_aggregate_entry hr_binned_aggregates[] = {
    /// # frequencies
    /// `histogram(x, bounds)`: A map from each bound in a constant list to the count of values that
    ///   are at most that bound and above the one before. It takes numbers, times and strings.
    {"histogram", 2, 2, bind_binned, .variant = false},
    /// `histogram_exact(x, values)`: A map from each value in a constant list to the count of
    ///   values that equal it.
    {"histogram_exact", 2, 2, bind_binned, .variant = true},
    {0},
};
