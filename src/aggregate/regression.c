// Correlation, covariance and the least-squares line. Each takes (y, x), and skips a row in which
// either is null. As in variance.c, a state holds distances from its own means.
#include <math.h>

#include "aggregate/fold_rows.h"

typedef enum {
    COUNT,
    MEAN_X,
    MEAN_Y,
    SQUARES_X,
    SQUARES_Y,
    PRODUCTS,
    COVARIANCE_POP,
    COVARIANCE_SAMP,
    CORRELATION,
    SLOPE,
    INTERCEPT,
    R_SQUARED
} measure;

typedef struct {
    uint64_t count;
    double mean_x;
    double mean_y;
    double squares_x;
    double squares_y;
    double products;
} cloud;

static void merge(void *state, const void *more) {
    cloud *a = state;
    const cloud b = *(const cloud *)more;
    if (a->count == 0 || b.count == 0) {
        *a = a->count == 0 ? b : *a;
        return;
    }
    const double dx = b.mean_x - a->mean_x;
    const double dy = b.mean_y - a->mean_y;
    const double share = (double)b.count / (double)(a->count + b.count);
    const double weight = share * (double)a->count;
    a->count += b.count;
    a->mean_x += dx * share;
    a->mean_y += dy * share;
    a->squares_x += b.squares_x + dx * dx * weight;
    a->squares_y += b.squares_y + dy * dy * weight;
    a->products += b.products + dx * dy * weight;
}

static void add(void *state, const hr_vector *arguments, uint32_t row) {
    const double y = hr_real_at(&arguments[0], row);
    const double x = hr_real_at(&arguments[1], row);
    const double spread_x = isfinite(x) ? 0 : NAN;
    const double spread_y = isfinite(y) ? 0 : NAN;
    merge(state, &(cloud){1, x, y, spread_x, spread_y, spread_x + spread_y});
}

static double correlation(const cloud *of) {
    const double count = (double)of->count;
    return of->products / count / (sqrt(of->squares_x / count) * sqrt(of->squares_y / count));
}

static double measure_of(const cloud *of, measure wanted) {
    switch (wanted) {
    case MEAN_X:
        return of->mean_x;
    case MEAN_Y:
        return of->mean_y;
    case SQUARES_X:
        return of->squares_x;
    case SQUARES_Y:
        return of->squares_y;
    case PRODUCTS:
        return of->products;
    case COVARIANCE_POP:
        return of->products / (double)of->count;
    case COVARIANCE_SAMP:
        return of->products / (double)(of->count - 1);
    case CORRELATION:
        return correlation(of);
    case SLOPE:
        return of->products / of->squares_x;
    case INTERCEPT:
        return of->mean_y - of->products / of->squares_x * of->mean_x;
    default:
        return of->squares_y == 0 ? 1 : correlation(of) * correlation(of);
    }
}

static bool give(const hr_aggregate *aggregate, const void *state, void *out) {
    const cloud *of = state;
    const measure wanted = (measure)aggregate->entry->variant;
    if (wanted == COUNT) {
        *(int64_t *)out = (int64_t)of->count;
        return true;
    }
    *(double *)out = measure_of(of, wanted);
    return of->count > (wanted == COVARIANCE_SAMP) && (wanted < INTERCEPT || of->squares_x != 0);
}

static hr_status bind_pairs(hr_expr_builder *builder, hr_aggregate *aggregate,
                            const hr_expr **arguments) {
    static const hr_row_fold fold = {sizeof(cloud), add, merge, give};
    HR_TRY(hr_row_fold_bind_reals(builder, aggregate, arguments, &fold));
    if (aggregate->entry->variant == COUNT) {
        aggregate->type = hr_type_of(HR_TYPE_INT64);
    }
    return HR_OK;
}

#define OF_PAIRS(name, measure)                                                                    \
    { name, 2, 2, bind_pairs, .adds_floats = true, .variant = (measure) }

const hr_aggregate_entry hr_regression_aggregates[] = {
    /// # statistics
    /// `regr_count(y, x)`: The number of pairs, as an int64.
    {"regr_count", 2, 2, bind_pairs, .empty_result = HR_EMPTY_ZERO, .variant = COUNT},
    /// `corr(y, x)`, `covar_samp(y, x)`, `covar_pop(y, x)`: The correlation, and the covariance of
    ///   a sample or of a population.
    OF_PAIRS("corr", CORRELATION),
    OF_PAIRS("covar_pop", COVARIANCE_POP),
    OF_PAIRS("covar_samp", COVARIANCE_SAMP),
    /// `regr_avgx(y, x)`, `regr_avgy(y, x)`: The mean of `x` or of `y` over the pairs.
    OF_PAIRS("regr_avgx", MEAN_X),
    OF_PAIRS("regr_avgy", MEAN_Y),
    /// `regr_slope(y, x)`, `regr_intercept(y, x)`, `regr_r2(y, x)`: The least-squares line, and how
    ///   well it fits.
    OF_PAIRS("regr_intercept", INTERCEPT),
    OF_PAIRS("regr_r2", R_SQUARED),
    OF_PAIRS("regr_slope", SLOPE),
    /// `regr_sxx(y, x)`, `regr_syy(y, x)`, `regr_sxy(y, x)`: The sums of squares, and of products,
    ///   about the means.
    OF_PAIRS("regr_sxx", SQUARES_X),
    OF_PAIRS("regr_sxy", PRODUCTS),
    OF_PAIRS("regr_syy", SQUARES_Y),
    {0},
};
