// The Snappy decoder, on random streams that are made together with what they must give. Buffers
// have their exact sizes, so that a sanitizer sees any step outside them.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "format/parquet/snappy.h"

#define PLAIN_BYTES_MAX 8192
#define LITERAL_MAX 300

typedef struct {
    uint8_t plain[PLAIN_BYTES_MAX + LITERAL_MAX];
    uint8_t stored[6 * (PLAIN_BYTES_MAX + LITERAL_MAX)];
    size_t plain_bytes;
    size_t stored_bytes;
} stream;

static size_t below(size_t bound) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % bound;
}

static void put(stream *self, size_t number, size_t size) {
    for (size_t i = 0; i < size; i++) {
        self->stored[self->stored_bytes++] = (uint8_t)(number >> (8 * i));
    }
}

static void add_literal(stream *self) {
    const size_t length = 1 + below(below(8) == 0 ? LITERAL_MAX : 60);
    const size_t length_bytes = length > 60 || below(20) == 0 ? 1 + (length > 256) + below(3) : 0;
    put(self, (length_bytes > 0 ? 59 + length_bytes : length - 1) << 2, 1);
    put(self, length - 1, length_bytes);
    for (size_t i = 0; i < length; i++) {
        self->plain[self->plain_bytes] = (uint8_t)below(256);
        put(self, self->plain[self->plain_bytes++], 1);
    }
}

static void add_copy(stream *self) {
    const size_t reach = below(2) == 0 ? 70 : self->plain_bytes;
    const size_t offset = 1 + below(HR_MIN(reach, self->plain_bytes));
    const bool is_short = offset < 2048 && below(2) == 0;
    const size_t length = is_short ? 4 + below(8) : 1 + below(64);
    const size_t kind = is_short ? 1 : 2 + (below(10) == 0);
    put(self, kind | (is_short ? (length - 4) << 2 | offset >> 8 << 5 : (length - 1) << 2), 1);
    put(self, offset, kind + (kind == 3));
    for (size_t i = 0; i < length; i++, self->plain_bytes++) {
        self->plain[self->plain_bytes] = self->plain[self->plain_bytes - offset];
    }
}

static const stream *make_stream(void) {
    static stream made;
    made.plain_bytes = 0;
    made.stored_bytes = 2; // The plain size goes before the elements.
    for (const size_t wanted = 1 + below(PLAIN_BYTES_MAX); made.plain_bytes < wanted;) {
        (made.plain_bytes == 0 || below(3) == 0 ? add_literal : add_copy)(&made);
    }
    made.stored[0] = (uint8_t)(made.plain_bytes | 0x80);
    made.stored[1] = (uint8_t)(made.plain_bytes >> 7);
    return &made;
}

typedef enum { REFUSED, DIFFERENT, SAME } outcome;

// Takes the first `stored_bytes`, with so many of them changed.
static outcome decompress(const stream *made, size_t stored_bytes, size_t change_count) {
    uint8_t *stored = memcpy(malloc(stored_bytes), made->stored, stored_bytes);
    uint8_t *plain = malloc(made->plain_bytes);
    for (size_t i = 0; i < change_count; i++) {
        stored[below(stored_bytes)] = (uint8_t)below(256);
    }
    outcome result = REFUSED;
    if (hr_snappy_decompress((hr_bytes){(char *)stored, stored_bytes}, plain, made->plain_bytes)) {
        result = memcmp(plain, made->plain, made->plain_bytes) == 0 ? SAME : DIFFERENT;
    }
    free(stored);
    free(plain);
    return result;
}

static void whole_streams_come_back(void **state) {
    (void)state;
    for (int i = 0; i < 2000; i++) {
        const stream *made = make_stream();
        assert_int_equal(decompress(made, made->stored_bytes, 0), SAME);
    }
}

static void damaged_streams_stay_inside_their_buffers(void **state) {
    (void)state;
    int refusals = 0;
    for (int i = 0; i < 2000; i++) {
        const stream *made = make_stream();
        assert_int_equal(decompress(made, 1 + below(made->stored_bytes - 1), 0), REFUSED);
        assert_int_equal(decompress(made, made->stored_bytes + 1, 0), REFUSED);
        refusals += decompress(made, made->stored_bytes, 5) == REFUSED;
    }
    assert_true(refusals > 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_streams_come_back),
        cmocka_unit_test(damaged_streams_stay_inside_their_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
