// The kin of sum and avg: compensated sums, weighted and geometric means, products, and the average
// of points in time.
#include <math.h>

#include "aggregate/fold_rows.h"
#include "aggregate/sum.h"

typedef enum { SUM, MEAN, GEOMETRIC_MEAN } measure;

// Neumaier's form of Kahan's sum.
typedef struct {
    uint64_t count;
    double sum;
    double lost; // What rounding has dropped from the sum.
    double weight;
} careful_sum;

static void merge_sums(void *state, const void *more) {
    careful_sum *a = state;
    const careful_sum *b = more;
    const double sum = a->sum + b->sum;
    if (isfinite(sum)) {
        a->lost += b->lost +
                   (fabs(a->sum) >= fabs(b->sum) ? a->sum - sum + b->sum : b->sum - sum + a->sum);
    }
    a->sum = sum;
    a->count += b->count;
    a->weight += b->weight;
}

static void add_value(void *state, const hr_vector *arguments, uint32_t row) {
    merge_sums(state, &(careful_sum){1, hr_real_at(arguments, row), 0, 1});
}

static void add_logarithm(void *state, const hr_vector *arguments, uint32_t row) {
    merge_sums(state, &(careful_sum){1, log(hr_real_at(arguments, row)), 0, 1});
}

static void add_weighted(void *state, const hr_vector *arguments, uint32_t row) {
    const double weight = hr_real_at(&arguments[1], row);
    merge_sums(state, &(careful_sum){1, hr_real_at(arguments, row) * weight, 0, weight});
}

static bool give_sum(const hr_aggregate *aggregate, const void *state, void *out) {
    const careful_sum *of = state;
    const measure wanted = (measure)aggregate->entry->variant;
    const double mean = of->sum / of->weight + (of->weight != 0 ? of->lost / of->weight : 0);
    *(double *)out = wanted == SUM ? of->sum + of->lost : wanted == MEAN ? mean : exp(mean);
    return of->count > 0;
}

static hr_status bind_sum(hr_expr_builder *builder, hr_aggregate *aggregate,
                          const hr_expr **arguments) {
    static const hr_row_fold plain = {sizeof(careful_sum), add_value, merge_sums, give_sum};
    static const hr_row_fold logarithms = {sizeof(careful_sum), add_logarithm, merge_sums,
                                           give_sum};
    static const hr_row_fold weighted = {sizeof(careful_sum), add_weighted, merge_sums, give_sum};
    const hr_row_fold *of_one = aggregate->entry->variant == GEOMETRIC_MEAN ? &logarithms : &plain;
    return hr_row_fold_bind_reals(builder, aggregate, arguments,
                                  aggregate->argument_count == 2 ? &weighted : of_one);
}

typedef struct {
    uint64_t count;
    double value;
} product;

static void merge_products(void *state, const void *more) {
    product *a = state;
    const product *b = more;
    if (b->count > 0) {
        *a = (product){a->count + b->count, a->count > 0 ? a->value * b->value : b->value};
    }
}

static void add_factor(void *state, const hr_vector *arguments, uint32_t row) {
    merge_products(state, &(product){1, hr_real_at(arguments, row)});
}

static bool give_product(const hr_aggregate *aggregate, const void *state, void *out) {
    (void)aggregate;
    *(double *)out = ((const product *)state)->value;
    return ((const product *)state)->count > 0;
}

static hr_status bind_product(hr_expr_builder *builder, hr_aggregate *aggregate,
                              const hr_expr **arguments) {
    static const hr_row_fold fold = {sizeof(product), add_factor, merge_products, give_product};
    return hr_row_fold_bind_reals(builder, aggregate, arguments, &fold);
}

typedef struct {
    hr_u128 sum; // In two's complement, so that a damaged state wraps harmlessly.
    uint64_t count;
} time_sum;

static void merge_times(void *state, const void *more) {
    ((time_sum *)state)->sum += ((const time_sum *)more)->sum;
    ((time_sum *)state)->count += ((const time_sum *)more)->count;
}

static void add_time(void *state, const hr_vector *arguments, uint32_t row) {
    merge_times(state, &(time_sum){(hr_u128)((const int64_t *)arguments->data)[row], 1});
}

// As in DuckDB, it rounds to the nearest step from 1970 on, and towards 1970 before.
static bool give_time(const hr_aggregate *aggregate, const void *state, void *out) {
    (void)aggregate;
    const hr_i128 sum = (hr_i128)((const time_sum *)state)->sum;
    const hr_i128 count = ((const time_sum *)state)->count;
    if (count > 0) {
        *(int64_t *)out = (int64_t)(sum / count + (sum % count > count / 2));
    }
    return count > 0;
}

hr_status hr_bind_avg_of_times(hr_expr_builder *builder, hr_aggregate *aggregate,
                               const hr_expr **arguments) {
    static const hr_row_fold fold = {sizeof(time_sum), add_time, merge_times, give_time};
    const hr_type *type = hr_type_in_fine_steps(builder, hr_type_value(arguments[0]->type));
    HR_TRY(hr_aggregate_convert(builder, arguments, type));
    return hr_row_fold_bind(builder, aggregate, &fold, type);
}

const hr_aggregate_entry hr_mean_aggregates[] = {
    /// # statistics
    /// `fsum(x)`, `favg(x)`: A sum, and an average, that make up for rounding errors.
    {"fsum", 1, 1, bind_sum, .adds_floats = true, .variant = SUM},
    {"favg", 1, 1, bind_sum, .adds_floats = true, .variant = MEAN},
    /// `weighted_avg(x, weight)`: The weighted average.
    {"weighted_avg", 2, 2, bind_sum, .adds_floats = true, .variant = MEAN},
    /// `geomean(x)`: The geometric mean.
    {"geomean", 1, 1, bind_sum, .adds_floats = true, .variant = GEOMETRIC_MEAN},
    /// `product(x)`: The product of the values.
    {"product", 1, 1, bind_product, .adds_floats = true},
    {0},
};
