// thread.h: starts the library's own threads.
#pragma once

#include <pthread.h>

#include "base/error.h"

// The thread blocks every signal but those that its own faults raise, so that the host program's
// handlers run on the host's threads. `name` has at most 15 characters.
HR_MUST_USE hr_status hr_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                      void *context, hr_error *err);
