// Functions that fold lists into one value without an aggregate: joined text, and the distances and
// products of lists of numbers.
#include <math.h>

#include "expr/functions/list.h"

// Nulls are left out, and a list of nothing else gives null.
static hr_status join_items(hr_call *call, uint32_t row) {
    const hr_list_entry list = hr_list_at(call, 0, row);
    const hr_bytes separator =
        call->argument_count > 1 ? HR_ARGUMENT(call, hr_bytes, 1, row) : (hr_bytes){",", 1};
    const hr_vector *items = hr_list_items(call, 0);
    bool any = false;
    for (uint32_t i = 0; i < list.size; i++) {
        uint32_t place = list.offset + i;
        if (hr_vector_is_valid(items, place)) {
            const hr_bytes *texts = hr_vector_resolve(items, &place)->data;
            hr_buffer_append(call->text, separator.data, any ? separator.size : 0);
            hr_buffer_append(call->text, texts[place].data, texts[place].size);
            any = true;
        }
    }
    return any || list.size == 0 ? hr_call_return_text(call, row) : hr_call_return_null(call, row);
}

static const hr_expr *bind_join(hr_site *site) {
    return hr_site_accept_list(site, 0) && hr_site_cast(site, 0, hr_list_of_strings(site))
               ? hr_site_finish(site, hr_type_of(HR_TYPE_STRING), (hr_routine){.row = join_items})
               : NULL;
}

typedef enum { DISTANCE, PRODUCT, NEGATIVE_PRODUCT, COSINE, COSINE_DISTANCE } measure;

typedef struct {
    double products;
    double squares[2];
    double squared_differences;
} sums;

static double measure_of(measure wanted, const sums *all) {
    if (wanted == DISTANCE) {
        return sqrt(all->squared_differences);
    }
    if (wanted == PRODUCT || wanted == NEGATIVE_PRODUCT) {
        return wanted == PRODUCT ? all->products : -all->products;
    }
    // Rounding can carry the quotient past 1. NaN, as for a list of zeros, passes both tests.
    double cosine = all->products / sqrt(all->squares[0] * all->squares[1]);
    cosine = cosine > 1 ? 1 : cosine < -1 ? -1 : cosine;
    return wanted == COSINE ? cosine : 1 - cosine;
}

static hr_status measure_lists(hr_call *call, uint32_t row) {
    const measure wanted = (measure)call->expr->function->variant;
    const hr_list_entry lists[] = {hr_list_at(call, 0, row), hr_list_at(call, 1, row)};
    if (lists[0].size != lists[1].size) {
        return hr_call_fail(call, row, "fails: the lists differ in length");
    }
    if (lists[0].size == 0 && (wanted == COSINE || wanted == COSINE_DISTANCE)) {
        return hr_call_return_null(call, row);
    }
    sums all = {0};
    for (uint32_t i = 0; i < lists[0].size; i++) {
        double pair[2];
        for (uint32_t side = 0; side < 2; side++) {
            uint32_t place = lists[side].offset + i;
            if (!hr_vector_is_valid(hr_list_items(call, side), place)) {
                return hr_call_fail(call, row, "fails: the lists cannot hold a null");
            }
            const double *values = hr_vector_resolve(hr_list_items(call, side), &place)->data;
            pair[side] = values[place];
            all.squares[side] += pair[side] * pair[side];
        }
        all.products += pair[0] * pair[1];
        all.squared_differences += (pair[0] - pair[1]) * (pair[0] - pair[1]);
    }
    HR_RESULT(call, double, row) = measure_of(wanted, &all);
    return HR_OK;
}

// The sums are doubles, and the result is rounded if the items are narrower floats.
static const hr_expr *bind_measure(hr_site *site) {
    const hr_type *item = hr_site_unify_lists(site);
    const hr_type *wide = hr_type_of(HR_TYPE_FLOAT64);
    if (item != NULL && item->kind != HR_TYPE_NULL && !hr_type_is_numeric(item)) {
        return hr_site_mismatch(site);
    }
    if (item == NULL || !hr_site_cast_all(site, hr_site_list_of(site, wide))) {
        return NULL;
    }
    return hr_expr_cast(site->builder,
                        hr_site_finish(site, wide, (hr_routine){.row = measure_lists}),
                        item->kind == HR_TYPE_FLOAT32 ? item : wide, false, site->position);
}

const hr_function hr_list_fold_functions[] = {
    /// # lists
    /// `array_to_string(l[, separator])`: The items that are not null, joined into one string.
    {"array_to_string", ".?s", .bind = bind_join},
    /// # vectors
    /// `list_distance(a, b)`, `a <-> b`: The Euclidean distance.
    {"list_distance", "..", .bind = bind_measure, .variant = DISTANCE},
    /// `list_inner_product(a, b)`: The dot product.
    {"list_inner_product", "..", .bind = bind_measure, .variant = PRODUCT},
    /// `list_negative_inner_product(a, b)`: The dot product, negated.
    {"list_negative_inner_product", "..", .bind = bind_measure, .variant = NEGATIVE_PRODUCT},
    /// `list_cosine_similarity(a, b)`: The cosine of the angle between the two.
    {"list_cosine_similarity", "..", .bind = bind_measure, .variant = COSINE},
    /// `list_cosine_distance(a, b)`, `a <=> b`: One minus that cosine.
    {"list_cosine_distance", "..", .bind = bind_measure, .variant = COSINE_DISTANCE},
    {0},
};
