// Long text is checked in strides, which must agree with the check of one character alone.
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "text/utf8.h"

// The bytes at which some rule changes.
static const uint8_t EDGES[] = {0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0, 0xC1, 0xC2,
                                0xDF, 0xE0, 0xE1, 0xED, 0xEF, 0xF0, 0xF1, 0xF4, 0xF5, 0xFF};
#define EDGE_COUNT HR_COUNT_OF(EDGES)

static void a_sequence_is_judged_the_same_wherever_it_lies(void **state) {
    (void)state;
    char text[515];
    memset(text, 'a', sizeof text);
    const size_t places[] = {0, 1, 2, 3, 4, 5, 100, 255, 256, 257, 258, 259, 510, 511};
    size_t valid_count = 0;
    for (size_t i = 0; i < EDGE_COUNT * EDGE_COUNT * EDGE_COUNT * EDGE_COUNT; i++) {
        char sequence[4];
        for (size_t at = 0, rest = i; at < sizeof sequence; at++, rest /= EDGE_COUNT) {
            sequence[at] = (char)EDGES[rest % EDGE_COUNT];
        }
        const bool is_valid = hr_utf8_is_valid(sequence, sizeof sequence);
        valid_count += is_valid;
        // The many that are not valid take turns at the places.
        for (size_t p = is_valid ? 0 : i % 7; p < HR_COUNT_OF(places); p += is_valid ? 1 : 7) {
            memcpy(text + places[p], sequence, sizeof sequence);
            assert_int_equal(hr_utf8_is_valid(text, sizeof text), is_valid);
            memset(text + places[p], 'a', sizeof sequence);
        }
    }
    assert_true(valid_count > 500);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sequence_is_judged_the_same_wherever_it_lies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
