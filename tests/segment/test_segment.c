// Seeded round trips of every scheme on every instruction set, against the vectors that went in.
#include "random_vector.h"

#include "segment/format.h"

#define SEED_COUNT 1500

static const hr_storage storages[] = {
    HR_STORAGE_BOOL, HR_STORAGE_I8,   HR_STORAGE_I16,      HR_STORAGE_I32,  HR_STORAGE_I64,
    HR_STORAGE_U8,   HR_STORAGE_U16,  HR_STORAGE_U32,      HR_STORAGE_U64,  HR_STORAGE_F32,
    HR_STORAGE_F64,  HR_STORAGE_I128, HR_STORAGE_INTERVAL, HR_STORAGE_I256, HR_STORAGE_BYTES,
    HR_STORAGE_F32,  HR_STORAGE_F64,  HR_STORAGE_F64,      HR_STORAGE_I64};

static uint64_t random_bits(world *w, uint32_t bits) {
    const uint64_t all = (uint64_t)below(w, UINT32_MAX) << 32 | below(w, UINT32_MAX);
    return bits == 0 ? 0 : all >> (64 - bits);
}

typedef enum { SPREAD, RUNS, STEPS, FEW, CENTS, REALS, PATTERN_COUNT } pattern;

typedef struct {
    pattern kind;
    uint64_t base;
    uint32_t bits;
    uint32_t rows_for_an_outlier;
    uint64_t last;
} source;

static source random_source(world *w) {
    static const uint64_t bases[] = {0,
                                     0,
                                     1000,
                                     (uint64_t)-5,
                                     INT64_MAX - 9,
                                     (uint64_t)INT64_MIN,
                                     INT32_MAX - 9,
                                     (uint64_t)INT32_MIN,
                                     120,
                                     32760};
    static const uint32_t rarities[] = {UINT32_MAX, UINT32_MAX, 1500, 40, 8};
    return (source){.kind = below(w, PATTERN_COUNT),
                    .base = PICK(w, bases),
                    .bits = below(w, 2) == 0 ? below(w, 65) : below(w, 18),
                    .rows_for_an_outlier = PICK(w, rarities)};
}

static uint64_t next_number(world *w, source *from) {
    const uint64_t fresh = from->base + random_bits(w, from->bits);
    switch (from->kind) {
    case RUNS:
        return from->last = below(w, 30) == 0 ? fresh : from->last;
    case STEPS:
        return from->last += random_bits(w, from->bits / 3);
    case FEW:
        return from->base + below(w, 1 + from->bits) * UINT64_C(0x0123456789ABCDEF);
    default:
        return fresh;
    }
}

static void put_float(world *w, source *from, bool is_outlier, size_t width, char *to) {
    static const double oddities[] = {NAN,   -NAN,   0.0,    -0.0,   INFINITY, -INFINITY,
                                      1e308, 5e-324, -1e-45, 0x1p51, -0x1p63,  1.0 / 3};
    const double cents = (double)(int64_t)(random_bits(w, from->bits % 30) - from->base % 99) / 100;
    const double real = (double)random_bits(w, 53) / 0x1p47 - (double)(from->base % 3);
    const double wide = is_outlier ? PICK(w, oddities) : from->kind == CENTS ? cents : real;
    const float narrow = (float)wide;
    memcpy(to, width == sizeof narrow ? (const void *)&narrow : &wide, width);
}

static void put_value(world *w, source *from, hr_storage storage, char *to) {
    static const uint64_t extremes[] = {0,    UINT64_MAX, INT64_MAX,  (uint64_t)INT64_MIN,
                                        0x80, 0x8000,     0x80000000, 0x7FFFFFFF};
    static const char text[] = "aaaaaaaaaaaaaaaaaaaabcdefghijklmnopqrstuvwxyz0123456789";
    const size_t width = hr_storage_bytes(storage);
    const bool is_outlier = below(w, from->rows_for_an_outlier) == 0;
    const uint64_t number = is_outlier ? PICK(w, extremes) : next_number(w, from);
    if (storage == HR_STORAGE_BYTES) {
        *(hr_bytes *)to =
            (hr_bytes){text + number % 31, from->kind == FEW ? is_outlier : number % 19};
    } else if (hr_storage_is_float(storage) && (is_outlier || from->kind >= CENTS)) {
        put_float(w, from, is_outlier, width, to);
    } else {
        memset(to, (int64_t)number < 0 || (is_outlier && from->kind == RUNS) ? 0xFF : 0, width);
        memcpy(to, &number, HR_MIN(width, sizeof number));
        *to = (char)(storage == HR_STORAGE_BOOL ? *to & 1 : *to);
    }
}

// Its data changes character now and then, so that a block's hints may be another pattern's.
static hr_vector make_column(world *w) {
    static const uint32_t lengths[] = {1, 2, 511, 513, 2047, 2048, 2049, 4096, 5000, 7001};
    static const uint32_t null_percents[] = {0, 0, 0, 10, 99, 100};
    hr_vector column = {.storage = PICK(w, storages), .length = PICK(w, lengths)};
    hr_storage element = column.storage;
    if (below(w, 8) == 0) {
        column.encoding = HR_DICTIONARY;
        column.code_bytes = 1U << below(w, 3);
        column.dictionary = zeroed(w, 1, sizeof(hr_dictionary));
        column.dictionary->values.length = 1 + below(w, column.code_bytes == 1 ? 256 : 60000);
        element = HR_STORAGE_U32;
    }
    const size_t width = hr_vector_row_bytes(&column);
    char *data = zeroed(w, column.length + 1, sizeof(hr_i256));
    const uint32_t null_percent = PICK(w, null_percents);
    uint8_t *validity = zeroed(w, hr_bits_size(column.length), 1);
    source from = random_source(w);
    for (uint32_t row = 0; row < column.length; row++) {
        from = below(w, 6000) == 0 ? random_source(w) : from;
        put_value(w, &from, element, data + row * width);
        if (column.dictionary != NULL) {
            hr_word_put(data, width, row,
                        hr_word_at(data, width, row) % column.dictionary->values.length);
        }
        if (below(w, 100) >= null_percent) {
            hr_bit_set(validity, row);
        }
    }
    column.data = data;
    column.validity = null_percent > 0 ? validity : NULL;
    return column;
}

static hr_packed *pack_in_pieces(world *w, const hr_vector *column, hr_pack_goal goal) {
    hr_vector pieces[4];
    uint32_t count = 0;
    for (uint32_t row = 0; row < column->length; row += pieces[count++].length) {
        const uint32_t left = column->length - row;
        const uint32_t length = count == 3 || below(w, 2) == 0 ? left : below(w, left + 1);
        assert_int_equal(hr_vector_slice(column, row, length, &w->arena, &pieces[count], &w->err),
                         HR_OK);
    }
    hr_packed *packed = NULL;
    assert_true(hr_can_pack(pieces, count));
    assert_int_equal(hr_pack(pieces, count, goal, w->memory, &packed, &w->err), HR_OK);
    return packed;
}

static hr_packed_shape shape_of(const hr_vector *column) {
    return (hr_packed_shape){column->storage, column->length,
                             column->dictionary != NULL ? column->dictionary->values.length : 0,
                             true};
}

static bool is_same(const hr_vector *got, uint32_t at, const hr_vector *column, uint32_t row) {
    const size_t width = hr_vector_row_bytes(column);
    if (!hr_vector_is_valid(got, at) || !hr_vector_is_valid(column, row)) {
        return hr_vector_is_valid(got, at) == hr_vector_is_valid(column, row);
    }
    if (got->storage != column->storage) {
        return hr_key_at(got->storage, got->data, at) ==
               hr_key_at(column->storage, column->data, row);
    }
    const char *a = (const char *)got->data + at * width;
    const char *b = (const char *)column->data + row * width;
    if (column->storage != HR_STORAGE_BYTES || column->encoding != HR_FLAT) {
        return memcmp(a, b, width) == 0;
    }
    const hr_bytes *x = (const hr_bytes *)a;
    const hr_bytes *y = (const hr_bytes *)b;
    return x->size == y->size && memcmp(x->data, y->data, x->size) == 0;
}

static void expect_rows(const hr_vector *got, const hr_vector *column, uint32_t first,
                        hr_rows rows) {
    assert_int_equal(got->length, rows.count);
    assert_int_equal(got->encoding, column->encoding);
    for (uint32_t i = 0; i < rows.count; i++) {
        if (!is_same(got, i, column, first + hr_rows_at(rows, i))) {
            fail_msg("storage %d differs in row %u", column->storage, first + hr_rows_at(rows, i));
        }
    }
}

static hr_rows pick_rows(world *w, uint32_t count) {
    static const uint32_t rarities[] = {1, 2, 30, 300};
    const uint32_t rarity = PICK(w, rarities);
    uint32_t *index = zeroed(w, count, sizeof *index);
    hr_rows rows = {index, 0};
    for (uint32_t row = 0; row < count; row++) {
        index[rows.count] = row;
        rows.count += below(w, rarity) == 0;
    }
    return rows;
}

static hr_i128 random_key(world *w, const hr_vector *column) {
    const hr_key_range domain = hr_key_domain(column->storage);
    const hr_i128 own = hr_key_at(column->storage, column->data, below(w, column->length));
    const hr_i128 keys[] = {domain.low,
                            domain.high,
                            0,
                            own,
                            own,
                            own - (own > domain.low),
                            own + (own < domain.high),
                            own & ~(hr_i128)0xFFFFFFFFFFFF};
    const hr_i128 key = PICK(w, keys);
    return HR_MIN(HR_MAX(key, domain.low), domain.high);
}

static void check_filter(world *w, const hr_packed *packed, const hr_vector *column, uint32_t first,
                         uint32_t count) {
    const hr_i128 a = random_key(w, column);
    const hr_i128 b = below(w, 4) == 0 ? a : random_key(w, column);
    const bool is_empty = below(w, 20) == 0;
    const hr_key_range range = {is_empty ? 1 : HR_MIN(a, b), is_empty ? 0 : HR_MAX(a, b),
                                below(w, 3) == 0};
    const hr_rows rows = pick_rows(w, count);
    hr_mask mask;
    hr_mask expected = {0};
    hr_mask_from_rows(&mask, rows);
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t row = first + rows.index[i];
        if (hr_vector_is_valid(column, row) &&
            hr_key_range_holds(&range, hr_key_at(column->storage, column->data, row))) {
            hr_bit_set((uint8_t *)expected.words, rows.index[i]);
        }
    }
    hr_packed_keep_range(packed, first, count, &range, &mask);
    assert_memory_equal(&mask, &expected, sizeof mask);
}

// Code c has the rows of the mask that leave c when divided by `code_count`.
static void check_sums(world *w, const hr_packed *packed, const hr_vector *column, uint32_t first,
                       uint32_t count) {
    const hr_rows rows = pick_rows(w, count);
    const uint32_t code_count = 1 + below(w, HR_CODED_GROUPS_MAX);
    uint16_t codes[HR_CHUNK_ROWS];
    for (uint32_t row = 0; row < count; row++) {
        codes[row] = (uint16_t)(row % code_count);
    }
    hr_masked_chunk chunk = {.chunk = {.length = count, .rows = rows}};
    hr_coded_rows coded;
    hr_mask_from_rows(&chunk.mask, rows);
    hr_kernels()->code_rows(&coded, codes, code_count, count, &chunk.mask);
    hr_total totals[HR_CODED_GROUPS_MAX + 1] = {0}; // The last is of all.
    hr_packed_sum_coded(packed, first, &coded, totals);
    hr_packed_sum(packed, first, &chunk, &totals[code_count]);
    for (uint32_t i = 0; i < rows.count; i++) {
        const uint32_t row = first + rows.index[i];
        hr_total *own[] = {&totals[codes[rows.index[i]]], &totals[code_count]};
        for (size_t at = 0; at < HR_COUNT_OF(own) && hr_vector_is_valid(column, row); at++) {
            own[at]->sum -= hr_key_at(column->storage, column->data, row);
            own[at]->count--;
        }
    }
    for (uint32_t code = 0; code <= code_count; code++) {
        assert_true(totals[code].sum == 0 && totals[code].count == 0);
    }
}

static void check_reads(world *w, const hr_packed *packed, const hr_vector *column) {
    hr_dictionary *dictionary = column->dictionary;
    for (uint32_t turn = 0; turn < 4; turn++) {
        const uint32_t first = turn == 0 ? 0 : below(w, column->length);
        const uint32_t count = turn == 0 ? column->length : 1 + below(w, column->length - first);
        const hr_rows rows = pick_rows(w, count);
        hr_vector got;
        assert_int_equal(
            hr_packed_unpack(packed, dictionary, first, count, &w->arena, &got, &w->err), HR_OK);
        assert_int_equal(got.storage, column->storage);
        expect_rows(&got, column, first, hr_rows_all(count));
        assert_int_equal(
            hr_packed_unpack_narrow(packed, dictionary, first, count, &w->arena, &got, &w->err),
            HR_OK);
        expect_rows(&got, column, first, hr_rows_all(count));
        assert_int_equal(
            hr_packed_gather(packed, dictionary, first, rows, &w->arena, &got, &w->err), HR_OK);
        expect_rows(&got, column, first, rows);
        for (int i = 0; i < 4 && dictionary == NULL && hr_storage_has_key(column->storage); i++) {
            check_filter(w, packed, column, first, HR_MIN(count, HR_CHUNK_ROWS));
        }
        if (dictionary == NULL && hr_storage_in(column->storage, HR_STORAGES_INTEGER)) {
            const uint32_t from = turn == 1 ? first / HR_BLOCK_ROWS * HR_BLOCK_ROWS : first;
            check_sums(w, packed, column, from, HR_MIN(count, HR_CHUNK_ROWS));
        }
    }
}

// Every set must write the same bytes, and read them from wherever they are copied to.
static void every_scheme_round_trips_on_every_set(void **state) {
    (void)state;
    const hr_kernel_set *sets[HR_KERNEL_SETS_MAX];
    const size_t set_count = hr_kernel_sets(sets);
    uint32_t seen[HR_SCHEME_COUNT][2] = {0}; // Without a list, and with one.
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        world w;
        world_open(&w, seed);
        const hr_vector column = make_column(&w);
        void *copy = NULL;
        for (size_t i = 0; i < set_count; i++) {
            hr_kernels_use(sets[i]);
            hr_packed *packed = pack_in_pieces(&w, &column, seed % 2);
            const size_t size = hr_packed_size_bytes(packed);
            copy = copy != NULL ? copy : memcpy(malloc(size), packed, size);
            assert_memory_equal(copy, packed, size);
            hr_packed_free(w.memory, packed);
            const hr_packed *opened = NULL;
            assert_int_equal(hr_packed_open(copy, size, shape_of(&column), &opened, &w.err), HR_OK);
            check_reads(&w, opened, &column);
            for (uint32_t at = 0; at < hr_packed_block_count(opened); at++) {
                seen[opened->blocks[at].scheme][opened->blocks[at].list_count > 0]++;
            }
        }
        free(copy);
        world_close(&w);
    }
    for (uint32_t scheme = 0; scheme < HR_SCHEME_COUNT; scheme++) {
        assert_true(seen[scheme][scheme != HR_SCHEME_PLAIN && scheme != HR_SCHEME_SPLIT] > 0);
    }
    assert_true(seen[HR_SCHEME_FRAME][0] > 0 && seen[HR_SCHEME_ALP][0] > 0);
}

static void every_width_of_code_round_trips(void **state) {
    (void)state;
    const hr_kernel_set *sets[HR_KERNEL_SETS_MAX];
    const size_t set_count = hr_kernel_sets(sets);
    world w;
    world_open(&w, 1);
    uint64_t values[2 * HR_STRIPE_ROWS];
    uint64_t packed[HR_COUNT_OF(values)];
    uint64_t codes[HR_COUNT_OF(values)];
    for (size_t turn = 0; turn < 64 * set_count; turn++) {
        const uint32_t bits = 1 + turn % 64;
        for (size_t row = 0; row < HR_COUNT_OF(values); row++) {
            values[row] = random_bits(&w, bits) - 7;
        }
        sets[turn / 64]->pack_codes(packed, values, 2, (uint64_t)-7, bits);
        sets[turn / 64]->unpack_codes(codes, packed, 2, 0, bits);
        const uint32_t length = 1 + (uint32_t)random_bits(&w, 10) % HR_COUNT_OF(values);
        const uint64_t low = HR_MIN(values[0] + 7, values[1] + 7);
        const uint64_t high = HR_MAX(values[0] + 7, values[1] + 7);
        hr_mask within;
        sets[turn / 64]->codes_within(&within, packed, length, bits, low, high - low);
        uint64_t sum = 0;
        for (size_t row = 0; row < length; row++) {
            sum += hr_bit_get((const uint8_t *)within.words, row) ? values[row] + 7 : 0;
        }
        assert_true(!hr_can_sum_codes(bits) ||
                    sets[turn / 64]->sum_codes(packed, length, bits, &within) == sum);
        for (size_t row = 0; row < HR_CHUNK_ROWS; row++) {
            assert_int_equal(hr_bit_get((const uint8_t *)within.words, row),
                             row < length && values[row] + 7 >= low && values[row] + 7 <= high);
        }
        for (size_t row = 0; row < HR_COUNT_OF(values); row++) {
            assert_int_equal(hr_word_at(codes, hr_code_bytes(bits), row), values[row] + 7);
            assert_int_equal(hr_packed_code_at(packed, hr_code_bytes(bits), bits, row),
                             values[row] + 7);
        }
    }
    world_close(&w);
}

static void the_largest_codes_add_up_without_overflow(void **state) {
    (void)state;
    const hr_kernel_set *sets[HR_KERNEL_SETS_MAX];
    const size_t set_count = hr_kernel_sets(sets);
    uint32_t ones[HR_CHUNK_ROWS];
    hr_mask all;
    memset(ones, 0xFF, sizeof ones);
    hr_mask_from_rows(&all, hr_rows_all(HR_CHUNK_ROWS));
    for (size_t turn = 0; turn < 32 * set_count; turn++) {
        const uint32_t bits = 1 + turn % 32;
        const uint64_t expected = ((UINT64_C(1) << bits) - 1) * HR_CHUNK_ROWS;
        if (hr_can_sum_codes(bits)) {
            const hr_coded_rows coded = {.length = HR_CHUNK_ROWS, .code_count = 2};
            uint64_t sums[HR_CODED_GROUPS_MAX];
            sets[turn / 32]->sum_codes_by_group(ones, bits, &coded, sums);
            assert_true(sums[0] == expected && sums[1] == 0);
            assert_int_equal(sets[turn / 32]->sum_codes(ones, HR_CHUNK_ROWS, bits, &all), expected);
        }
    }
}

static void a_segment_of_another_shape_or_size_is_refused(void **state) {
    (void)state;
    world w;
    world_open(&w, 1);
    const hr_bytes strings[] = {{"\xC3", 1}, {"\xA9", 1}};
    const hr_vector halves = {.storage = HR_STORAGE_BYTES, .length = 2, .data = strings};
    const uint8_t codes[] = {0, 5};
    hr_dictionary dictionary = {.values = {.length = 6}};
    const hr_vector coded = {.storage = HR_STORAGE_BYTES,
                             .encoding = HR_DICTIONARY,
                             .length = 2,
                             .code_bytes = 1,
                             .data = codes,
                             .dictionary = &dictionary};
    const struct {
        const hr_vector *column;
        hr_packed_shape shape;
        size_t cut_bytes;
        hr_status status;
    } cases[] = {
        {&halves, {HR_STORAGE_BYTES, 2, 0, false}, 0, HR_OK},
        {&halves, {HR_STORAGE_BYTES, 2, 0, true}, 0, HR_CORRUPT},
        {&halves, {HR_STORAGE_BYTES, 2, 0, false}, 1, HR_CORRUPT},
        {&halves, {HR_STORAGE_BYTES, 3, 0, false}, 0, HR_CORRUPT},
        {&halves, {HR_STORAGE_I32, 2, 0, false}, 0, HR_CORRUPT},
        {&halves, {HR_STORAGE_BYTES, 2, 6, false}, 0, HR_CORRUPT},
        {&coded, {HR_STORAGE_BYTES, 2, 6, true}, 0, HR_OK},
        {&coded, {HR_STORAGE_BYTES, 2, 5, true}, 0, HR_CORRUPT},
        {&coded, {HR_STORAGE_BYTES, 2, 0, true}, 0, HR_CORRUPT},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        hr_packed *packed = pack_in_pieces(&w, cases[i].column, HR_PACK_FOR_SIZE);
        const hr_packed *opened = NULL;
        assert_int_equal(hr_packed_open(packed, hr_packed_size_bytes(packed) - cases[i].cut_bytes,
                                        cases[i].shape, &opened, &w.err),
                         cases[i].status);
        hr_packed_free(w.memory, packed);
    }
    world_close(&w);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_scheme_round_trips_on_every_set),
        cmocka_unit_test(every_width_of_code_round_trips),
        cmocka_unit_test(the_largest_codes_add_up_without_overflow),
        cmocka_unit_test(a_segment_of_another_shape_or_size_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
