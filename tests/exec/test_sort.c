// The sort against qsort of a naive model, with lanes driven in a random order from one thread.
#include "random_vector.h"

#include "exec/operator.h"
#include "kernel/kernel.h"
#include "spill/spill.h"

#define COLUMN_COUNT 3
#define LANES_MAX 7
#define OK(call) assert_int_equal(call, HR_OK)

typedef struct {
    model values[COLUMN_COUNT];
    uint64_t morsel;
    uint32_t arrival;
} model_row;

typedef struct {
    hr_chunk chunk;
    uint32_t lane;
    uint64_t morsel;
} delivery;

typedef struct {
    world w;
    _Atomic uint64_t temp_used_bytes;
    hr_activity activity;
    hr_store store;
    hr_exec_context context;
    hr_field fields[COLUMN_COUNT];
    hr_sort_key keys[COLUMN_COUNT];
    hr_plan plan;
    delivery *input;
    uint32_t input_count;
    model_row *expected;
    uint32_t row_count;
    hr_task tasks[LANES_MAX]; // Never started, so waking them does nothing.
} trial;

static int compare_rows(const void *left, const void *right, void *context) {
    const model_row *a = left;
    const model_row *b = right;
    const hr_plan *plan = context;
    for (uint32_t i = 0; i < plan->sort.key_count; i++) {
        const hr_sort_key key = plan->sort.keys[i];
        const model *x = &a->values[key.column];
        const model *y = &b->values[key.column];
        const int order = model_compare(x, y);
        if (order != 0) {
            return (x->null || y->null ? key.nulls_first : key.descending) ? -order : order;
        }
    }
    return a->morsel != b->morsel ? MODEL_ORDER(a->morsel, b->morsel)
                                  : MODEL_ORDER(a->arrival, b->arrival);
}

static void make_input(trial *t, uint32_t chunk_count, uint32_t length_max) {
    world *w = &t->w;
    hr_dictionary *shared = below(w, 3) == 0 ? random_dictionary(w, t->fields[0].type) : NULL;
    t->input = zeroed(w, chunk_count, sizeof *t->input);
    t->expected = zeroed(w, (size_t)chunk_count * length_max, sizeof *t->expected);
    uint64_t morsels[LANES_MAX] = {0};
    for (uint32_t i = 0; i < chunk_count; i++) {
        const uint32_t lane = below(w, t->context.lane_count);
        if (morsels[lane] == 0 || below(w, 4) == 0) {
            morsels[lane] = ((i + 1) * 389) % 1009; // Distinct, and in no order.
        }
        const uint32_t length = 1 + below(w, length_max);
        hr_vector *columns = zeroed(w, COLUMN_COUNT, sizeof *columns);
        for (uint32_t c = 0; c < COLUMN_COUNT; c++) {
            columns[c] = c == 0 && shared ? random_codes(w, shared, 1, length, NULL)
                                          : random_vector(w, t->fields[c].type, length, NULL);
        }
        const hr_rows rows = random_rows(w, length, false);
        t->input[t->input_count] =
            (delivery){{columns, COLUMN_COUNT, length, rows}, lane, morsels[lane]};
        t->input_count += rows.count > 0;
        for (uint32_t at = 0; at < rows.count; at++, t->row_count++) {
            model_row *row = &t->expected[t->row_count];
            *row = (model_row){.morsel = morsels[lane], .arrival = t->row_count};
            for (uint32_t c = 0; c < COLUMN_COUNT; c++) {
                row->values[c] = model_of(w, &columns[c], hr_rows_at(rows, at));
            }
        }
    }
    qsort_r(t->expected, t->row_count, sizeof *t->expected, compare_rows, &t->plan);
}

static void trial_open(trial *t, uint64_t seed, uint32_t chunk_count, uint32_t length_max) {
    static const uint32_t morsel_rows[] = {0, 0, 1, 7, 300};
    static const size_t operator_bytes[] = {HR_GIB, HR_MIB, 200 * HR_KIB, 40 * HR_KIB};
    static const uint64_t keeps[] = {HR_NO_LIMIT, HR_NO_LIMIT, HR_NO_LIMIT, HR_NO_LIMIT, 0,
                                     1,           10,          700,         1 << 30};
    *t = (trial){.store = {.temp_dir = "/tmp",
                           .temp_limit_bytes = UINT64_MAX,
                           .temp_used_bytes = &t->temp_used_bytes},
                 .context = {.store = &t->store, .activity = &t->activity},
                 .plan = {.kind = HR_PLAN_SORT,
                          .schema = {.fields = t->fields, .field_count = COLUMN_COUNT}}};
    world *w = &t->w;
    world_open(w, seed);
    OK(hr_memory_open(HR_GIB, &t->context.memory, &w->err));
    t->store.morsel_rows = PICK(w, morsel_rows);
    const hr_kernel_set *sets[HR_KERNEL_SETS_MAX];
    hr_kernels_use(sets[seed % hr_kernel_sets(sets)]);
    t->context.lane_count = 1 + below(w, LANES_MAX);
    t->context.operator_bytes = PICK(w, operator_bytes);
    t->plan.sort.keys = t->keys;
    t->plan.sort.key_count = 1 + below(w, COLUMN_COUNT);
    t->plan.sort.keep = PICK(w, keeps);
    for (uint32_t c = 0; c < COLUMN_COUNT; c++) {
        t->fields[c] = (hr_field){.name = "c", .type = random_type(w, below(w, 3) ? 0 : 2)};
        t->keys[c] = (hr_sort_key){.column = c, .descending = below(w, 2)};
        t->keys[c].nulls_first = below(w, 2);
    }
    make_input(t, chunk_count, length_max);
}

static void trial_close(trial *t) {
    assert_int_equal(t->temp_used_bytes, 0);
    hr_memory_close(t->context.memory);
    world_close(&t->w);
}

static hr_status check_morsel(trial *t, hr_source *source, const hr_lane *lane, uint32_t *seen) {
    for (;;) {
        const hr_chunk *chunk = NULL;
        HR_TRY(source->next(source, lane, &chunk, &t->w.err));
        if (chunk == NULL) {
            return HR_OK;
        }
        assert_int_equal(chunk->column_count, COLUMN_COUNT);
        assert_in_range(chunk->rows.count, 1, t->row_count - *seen);
        for (uint32_t at = 0; at < chunk->rows.count; at++, (*seen)++) {
            for (uint32_t c = 0; c < COLUMN_COUNT; c++) {
                assert_holds(&t->w, &chunk->columns[c], hr_rows_at(chunk->rows, at),
                             &t->expected[*seen].values[c], 1);
            }
        }
    }
}

// Every lane takes a morsel before any is read, so later cuts must leave earlier morsels whole.
static hr_status check_output(trial *t, hr_source *source, hr_lane *lanes) {
    uint32_t seen = 0;
    uint64_t next_morsel = 0;
    for (hr_source_state state = HR_SOURCE_PENDING; state != HR_SOURCE_DONE;) {
        uint32_t ready = 0;
        do {
            HR_TRY(source->poll(source, &lanes[ready], &state, &t->w.err));
        } while (state == HR_SOURCE_READY && ++ready < t->context.lane_count);
        for (uint32_t i = 0; i < ready; i++) {
            assert_int_equal(lanes[i].morsel, next_morsel++);
            HR_TRY(check_morsel(t, source, &lanes[i], &seen));
        }
    }
    assert_int_equal(seen, HR_MIN(t->row_count, t->plan.sort.keep));
    return HR_OK;
}

static hr_status drive(trial *t, hr_sink *sink, hr_source **source) {
    hr_lane lanes[LANES_MAX];
    for (uint32_t i = 0; i < LANES_MAX; i++) {
        lanes[i] = (hr_lane){.index = i, .task = &t->tasks[i]};
    }
    for (const delivery *next = t->input; next < t->input + t->input_count; next++) {
        lanes[next->lane].morsel = next->morsel;
        HR_TRY(sink->consume(sink, &lanes[next->lane], &next->chunk, &t->w.err));
    }
    for (uint32_t i = 0; i < t->context.lane_count; i++) {
        HR_TRY(sink->finish_lane(sink, &lanes[i], &t->w.err));
    }
    HR_TRY(sink->finish(sink, source, &t->w.err));
    return check_output(t, *source, lanes);
}

static hr_status run(trial *t) {
    hr_sink *sink = NULL;
    hr_source *source = NULL;
    HR_TRY(hr_sort_open(&t->context, &t->plan, &sink, &t->w.err));
    const hr_status status = drive(t, sink, &source);
    if (source != NULL) {
        source->close(source);
    }
    sink->close(sink);
    return status;
}

static void test_any_keys_sort_stably_in_memory_and_on_disk(void **state) {
    (void)state;
    uint32_t spilled_count = 0;
    for (uint64_t seed = 0; seed < 240; seed++) {
        trial t;
        trial_open(&t, seed, seed % 3 == 0 ? 8 : (uint32_t)seed % 90,
                   seed % 3 == 0 ? HR_CHUNK_ROWS : 150);
        OK(run(&t));
        spilled_count += t.activity.spilled_bytes > 0;
        trial_close(&t);
    }
    assert_in_range(spilled_count, 40, 200);
}

static void test_any_failed_allocation_is_reported_and_leaks_nothing(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        trial t;
        trial_open(&t, seed, 30, 60);
        t.store.morsel_rows = 0;
        t.context.operator_bytes = seed % 2 ? HR_GIB : 10 * HR_KIB;
        t.plan.sort.keep = seed % 3 ? HR_NO_LIMIT : 9;
        hr_fault *fault = hr_memory_fault(t.context.memory);
        int64_t nth = 0;
        do {
            hr_fault_arm(fault, ++nth, false);
            const hr_status status = run(&t);
            assert_int_equal(status, fault->fired ? HR_NO_MEMORY : HR_OK);
            assert_int_equal(hr_memory_used(t.context.memory), 0);
        } while (fault->fired);
        trial_close(&t);
    }
}

static void test_top_n_holds_little_memory(void **state) {
    (void)state;
    trial t;
    trial_open(&t, 5, 200, 500);
    t.context.operator_bytes = HR_GIB;
    t.plan.sort.keep = 10;
    OK(run(&t));
    assert_in_range(hr_memory_peak(t.context.memory), 1, 400 * HR_KIB);
    trial_close(&t);
}

static void test_spilled_bytes_come_back_and_count_against_the_limit(void **state) {
    (void)state;
    trial t;
    trial_open(&t, 1, 0, 1);
    t.store.temp_limit_bytes = 2 * HR_PAGE_BYTES;
    hr_error *err = &t.w.err;
    hr_spill *spill = NULL;
    hr_spill_extent extents[3];
    char text[7];
    OK(hr_spill_open(&t.context, &spill, err));
    OK(hr_spill_write(spill, "first", 6, &extents[0], err));
    OK(hr_spill_write(spill, "second", 7, &extents[1], err));
    assert_int_equal(hr_spill_write(spill, "third", 6, &extents[2], err), HR_IO);
    assert_non_null(strstr(err->message, "--temp-limit"));
    hr_spill_discard(spill, extents[0]);
    OK(hr_spill_read(spill, extents[1], text, err));
    assert_string_equal(text, "second");
    assert_int_equal(t.activity.spilled_bytes, 13);
    hr_spill_close(spill);
    trial_close(&t);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_keys_sort_stably_in_memory_and_on_disk),
        cmocka_unit_test(test_any_failed_allocation_is_reported_and_leaks_nothing),
        cmocka_unit_test(test_top_n_holds_little_memory),
        cmocka_unit_test(test_spilled_bytes_come_back_and_count_against_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
