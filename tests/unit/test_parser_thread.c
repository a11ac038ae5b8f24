// The parser's threads are the library's only process-wide state.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sql/parser_thread.h"
#include "sql/syntax.h"

// Each thread that called libpg_query itself would use up one of the process's 1,024 keys.
#define CALLER_COUNT 1100
#define CALLERS_AT_ONCE 10

static hr_status parse(hr_memory *memory) {
    hr_arena arena = hr_arena_make(memory);
    hr_syntax syntax;
    hr_error err;
    const hr_status status = hr_syntax_parse(
        &arena, &arena, "SELECT a, INTERVAL 1 DAY FROM (SELECT * FROM 'p') WHERE a!=-1", &syntax,
        &err);
    hr_arena_release(&arena);
    return status;
}

static void *parse_in_thread(void *memory) {
    return parse(memory) == HR_OK ? memory : NULL;
}

static void callers_take_no_thread_keys(void **state) {
    for (int round = 0; round < CALLER_COUNT / CALLERS_AT_ONCE; round++) {
        pthread_t threads[CALLERS_AT_ONCE];
        for (int i = 0; i < CALLERS_AT_ONCE; i++) {
            assert_int_equal(pthread_create(&threads[i], NULL, parse_in_thread, *state), 0);
        }
        for (int i = 0; i < CALLERS_AT_ONCE; i++) {
            void *result;
            assert_int_equal(pthread_join(threads[i], &result), 0);
            assert_non_null(result);
        }
    }
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, NULL), 0);
    pthread_key_delete(key);
}

static hr_status read_mask(void *mask, hr_error *err) {
    (void)err;
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return HR_OK;
}

static void signals_are_blocked(void **state) {
    (void)state;
    sigset_t mask;
    hr_error err;
    assert_int_equal(hr_parser_thread_run(read_mask, &mask, &err), HR_OK);
    assert_true(sigismember(&mask, SIGINT) && sigismember(&mask, SIGTERM));
}

static void a_forked_child_parses(void **state) {
#if defined(__SANITIZE_THREAD__)
    skip(); // ThreadSanitizer allows no new thread after a fork.
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
    skip();
#endif
#endif
    assert_int_equal(parse(*state), HR_OK);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(parse(*state));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(parse(*state), HR_OK);
}

static void every_allocation_may_fail(void **state) {
    hr_fault *fault = hr_memory_fault(*state);
    bool fired = true;
    for (int64_t nth = 1; fired; nth++) {
        hr_fault_arm(fault, nth, false);
        const hr_status status = parse(*state);
        fired = fault->fired;
        assert_int_equal(status, fired ? HR_NO_MEMORY : HR_OK);
    }
    hr_fault_arm(fault, 0, false);
}

static int open_memory(void **state) {
    hr_error err;
    return hr_memory_open(64 * HR_MIB, (hr_memory **)state, &err);
}

static int close_memory(void **state) {
    hr_memory_close(*state);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_take_no_thread_keys),
        cmocka_unit_test(signals_are_blocked),
        cmocka_unit_test(a_forked_child_parses),
        cmocka_unit_test(every_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, open_memory, close_memory);
}
