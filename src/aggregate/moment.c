// The shape of a distribution: skewness, kurtosis and the standard error of the mean. A state holds
// powers of the distances from its own mean, which merge by Pébay's formulas (Sandia report
// 2008-6212), so a small spread around a large mean loses no digits.
#include <math.h>

#include "aggregate/fold_rows.h"

typedef enum { STANDARD_ERROR, SKEWNESS, KURTOSIS, KURTOSIS_POP } measure;

typedef struct {
    double count;
    double mean;
    double squares;
    double cubes;
    double fourths;
} moments;

static void merge(void *state, const void *more) {
    const moments a = *(const moments *)state;
    const moments b = *(const moments *)more;
    if (a.count == 0 || b.count == 0) {
        *(moments *)state = a.count == 0 ? b : a;
        return;
    }
    const double count = a.count + b.count;
    const double step = (b.mean - a.mean) / count;
    const double squares = step * step * count * a.count * b.count;
    *(moments *)state = (moments){
        .count = count,
        .mean = a.mean + step * b.count,
        .squares = a.squares + b.squares + squares,
        .cubes = a.cubes + b.cubes + squares * step * (a.count - b.count) +
                 3 * step * (a.count * b.squares - b.count * a.squares),
        .fourths =
            a.fourths + b.fourths +
            squares * step * step * (a.count * a.count - a.count * b.count + b.count * b.count) +
            6 * step * step * (a.count * a.count * b.squares + b.count * b.count * a.squares) +
            4 * step * (a.count * b.cubes - b.count * a.cubes)};
}

static void add(void *state, const hr_vector *arguments, uint32_t row) {
    const double value = hr_real_at(arguments, row);
    merge(state, &(moments){.count = 1, .mean = value, .squares = isfinite(value) ? 0 : NAN});
}

static bool give(const hr_aggregate *aggregate, const void *state, void *out) {
    const moments *of = state;
    const double n = of->count;
    const double variance = of->squares / n;
    const double peak = of->fourths / n / (variance * variance);
    double *result = out;
    switch ((measure)aggregate->entry->variant) {
    case STANDARD_ERROR:
        *result = sqrt(variance) / sqrt(n);
        return n > 0;
    case SKEWNESS:
        *result = sqrt(n * (n - 1)) / (n - 2) * of->cubes / n / pow(variance, 1.5);
        return n > 2 && variance != 0;
    case KURTOSIS:
        *result = (n - 1) * ((n + 1) * peak - 3 * (n - 1)) / ((n - 2) * (n - 3));
        return n > 3 && variance != 0;
    default:
        *result = peak - 3;
        return n > 1 && variance != 0;
    }
}

static hr_status bind_moment(hr_expr_builder *builder, hr_aggregate *aggregate,
                             const hr_expr **arguments) {
    static const hr_row_fold fold = {sizeof(moments), add, merge, give};
    return hr_row_fold_bind_reals(builder, aggregate, arguments, &fold);
}

const hr_aggregate_entry hr_moment_aggregates[] = {
    /// # statistics
    /// `sem(x)`: The standard error of the mean, which is `stddev_pop(x) / sqrt(count(x))`.
    {"sem", 1, 1, bind_moment, .adds_floats = true, .variant = STANDARD_ERROR},
    /// `skewness(x)`, `kurtosis(x)`, `kurtosis_pop(x)`: The sample's skewness, its excess kurtosis,
    ///   and the population's excess kurtosis. They are null for under 3, 4 and 2 rows, or if all
    ///   values are equal.
    {"skewness", 1, 1, bind_moment, .adds_floats = true, .variant = SKEWNESS},
    {"kurtosis", 1, 1, bind_moment, .adds_floats = true, .variant = KURTOSIS},
    {"kurtosis_pop", 1, 1, bind_moment, .adds_floats = true, .variant = KURTOSIS_POP},
    {0},
};
