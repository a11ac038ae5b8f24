// Blocking calls: the GIL, signals and fork.
//
// Python runs signal handlers only on its main thread, and only when asked to. So the main thread
// hands blocking work to a helper thread, and asks while it waits. Other threads do their own work.
#include "native.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

#define SIGNAL_POLL_NS (HR_NS_PER_SECOND / 20)
#define HELPER_STACK_BYTES ((size_t)8 << 20)

// The two threads take turns, and the semaphores pass the turn.
typedef struct helper {
    sem_t helper_turn;
    sem_t main_turn;
    const hr_py_job *job;
    hr_status status;
    hr_error error;
    void (*callback)(void *context); // What the job wants of the main thread; NULL at its end.
    void *callback_context;
    struct helper *next_idle;
} helper;

// What a signal handler raised.
typedef struct {
    PyObject *type; // Or NULL.
    PyObject *value;
    PyObject *traceback;
} interrupt;

static pthread_t main_thread;
static unsigned generation;
static int (*may_hold_gil)(void); // Or NULL.
static _Thread_local helper *this_helper;

// Only the main thread uses these. It needs a second helper if a signal handler runs a query.
static helper *idle_helpers;
static uint64_t next_poll_ns;

static void note_fork(void) {
    main_thread = pthread_self();
    generation++;
    idle_helpers = NULL;
}

unsigned hr_py_generation(void) {
    return generation;
}

int hr_py_wait_init(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading != NULL ? PyObject_CallMethod(threading, "main_thread", "") : NULL;
    PyObject *ident = thread != NULL ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = ident != NULL ? (pthread_t)PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    // Outside the stable ABI, so it is only a hint: it spares a wait for the GIL with each batch.
    may_hold_gil = (int (*)(void))dlsym(RTLD_DEFAULT, "PyGILState_Check");
    if (!PyErr_Occurred() && pthread_atfork(NULL, NULL, note_fork) != 0) {
        PyErr_NoMemory();
    }
    return PyErr_Occurred() ? -1 : 0;
}

// ---- The helper thread ----

static void await_turn(helper *self) {
    while (sem_wait(&self->helper_turn) != 0) {
    }
}

static void *help(void *context) {
    helper *self = this_helper = context;
    for (;;) {
        await_turn(self);
        self->status = self->job->run(self->job->context, &self->error);
        self->callback = NULL;
        sem_post(&self->main_turn);
    }
    return NULL;
}

void hr_py_call_back(void (*function)(void *context), void *context) {
    helper *self = this_helper;
    if (self == NULL) {
        function(context);
        return;
    }
    self->callback = function;
    self->callback_context = context;
    sem_post(&self->main_turn);
    await_turn(self);
}

static helper *start_helper(void) {
    helper *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return NULL;
    }
    sem_init(&self->helper_turn, 0, 0);
    sem_init(&self->main_turn, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HELPER_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS); // Its own faults still reach their handlers.
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    const int code = pthread_create(&thread, &attributes, help, self);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (code != 0) {
        free(self);
        return NULL;
    }
    (void)pthread_setname_np(thread, "hr-python");
    return self;
}

// ---- The main thread, without the GIL ----

static void poll_signals(const hr_py_job *job, interrupt *raised) {
    if (hr_clock_ns() < next_poll_ns) {
        return;
    }
    if (raised->type == NULL && Py_IsInitialized()) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        if (!PyErr_Occurred() && PyErr_CheckSignals() < 0) {
            PyErr_Fetch(&raised->type, &raised->value, &raised->traceback);
            job->cancel(job->context);
        }
        PyGILState_Release(gil);
    }
    next_poll_ns = hr_clock_ns() + SIGNAL_POLL_NS;
}

static hr_status run_job(const hr_py_job *job, interrupt *raised, hr_error *err) {
    if (!pthread_equal(pthread_self(), main_thread)) {
        return job->run(job->context, err);
    }
    helper *self = idle_helpers != NULL ? idle_helpers : start_helper();
    if (self == NULL) {
        return job->run(job->context, err);
    }
    idle_helpers = self->next_idle;
    const unsigned born_in = generation;
    self->job = job;
    sem_post(&self->helper_turn);
    for (;;) {
        poll_signals(job, raised);
        if (generation != born_in) { // A signal handler or a callback forked.
            return hr_py_fail(err, HR_INVALID_ARGUMENT, HR_PY_FORKED);
        }
        const struct timespec until = hr_clock_timespec(next_poll_ns);
        if (sem_clockwait(&self->main_turn, CLOCK_MONOTONIC, &until) != 0) {
            next_poll_ns = 0;
        } else if (self->callback != NULL) {
            self->callback(self->callback_context);
            sem_post(&self->helper_turn);
        } else {
            break;
        }
    }
    self->next_idle = idle_helpers;
    idle_helpers = self;
    if (self->status != HR_OK) {
        *err = self->error;
    }
    return self->status;
}

// ---- Any thread ----

static void sleep_for_ever(void *unused) {
    (void)unused;
    for (;;) {
        pause();
    }
}

// While the interpreter exits, Python before 3.14 ends a thread that asks for the GIL by unwinding
// its stack, which aborts the process if a caller is written in C++ or Rust.
void hr_py_retake_gil(PyThreadState *state) {
    pthread_cleanup_push(sleep_for_ever, NULL);
    PyEval_RestoreThread(state);
    pthread_cleanup_pop(0);
}

int hr_py_call(const hr_py_job *job) {
    interrupt raised = {0};
    hr_error err;
    PyThreadState *state = PyEval_SaveThread();
    const hr_status status = run_job(job, &raised, &err);
    hr_py_retake_gil(state);
    if (raised.type != NULL) {
        PyErr_Restore(raised.type, raised.value, raised.traceback);
        return -1;
    }
    if (status != HR_OK) {
        hr_py_raise(&err);
        return -1;
    }
    return 0;
}

static int raise_now(void *context) {
    interrupt *raised = context;
    PyErr_Restore(raised->type, raised->value, raised->traceback);
    free(raised);
    return -1;
}

static void raise_later(const interrupt *raised) {
    interrupt *copy = malloc(sizeof *copy);
    if (copy != NULL) {
        *copy = *raised;
    }
    if (copy == NULL || Py_AddPendingCall(raise_now, copy) < 0) {
        free(copy);
        PyErr_SetInterrupt();
    }
}

hr_status hr_py_call_from_c(const hr_py_job *job, hr_error *err) {
    interrupt raised = {0};
    hr_status status = HR_OK;
    if (Py_IsInitialized() && PyGILState_GetThisThreadState() != NULL &&
        (may_hold_gil == NULL || may_hold_gil())) {
        const PyGILState_STATE gil = PyGILState_Ensure();
        PyThreadState *state = PyEval_SaveThread();
        status = run_job(job, &raised, err);
        hr_py_retake_gil(state);
        PyGILState_Release(gil);
    } else {
        status = run_job(job, &raised, err);
    }
    if (raised.type != NULL) {
        raise_later(&raised);
    }
    return status;
}
