#include "task/thread.h"

#include <signal.h>

// Fixed, so that the limits on nesting do not depend on `ulimit -s`.
#define STACK_BYTES (8 * HR_MIB)

hr_status hr_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context,
                          hr_error *err) {
    static const int fault_signals[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < HR_COUNT_OF(fault_signals); i++) {
        sigdelset(&blocked, fault_signals[i]);
    }
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    // A new thread inherits its maker's mask, so it is never open to a signal.
    sigset_t previous;
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const int code = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (code != 0) {
        return hr_fail_errno(err, code, "cannot start a thread (%s)", name);
    }
    (void)pthread_setname_np(*thread, name);
    return HR_OK;
}
