// system.h: errors and threads, as both protocols need them.
#pragma once

#include <pthread.h>

#include "headrace.h"
#include "server/address.h"

// Fills `err`, and returns `status`.
__attribute__((format(printf, 3, 4))) hr_status server_fail(hr_error *err, hr_status status,
                                                            const char *format, ...);
// With the text of errno.
hr_status server_fail_to_listen(const server_address *address, hr_error *err);

// Starts a thread with a stack on which a query can be planned.
HR_MUST_USE hr_status server_start_thread(pthread_t *thread, void *(*run)(void *), void *context,
                                          hr_error *err);
// On such a thread: gives back the pages of its stack that deeper calls have touched.
void server_trim_stack(void);
