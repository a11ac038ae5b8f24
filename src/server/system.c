#include "server/system.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// Planning recurses as deep as the SQL nests. Only the pages that it touches cost memory.
#define STACK_BYTES ((size_t)8 * 1024 * 1024)

hr_status server_fail(hr_error *err, hr_status status, const char *format, ...) {
    *err = (hr_error){.status = status, .position = -1};
    va_list values;
    va_start(values, format);
    vsnprintf(err->message, sizeof err->message, format, values);
    va_end(values);
    return status;
}

hr_status server_fail_to_listen(const server_address *address, hr_error *err) {
    char room[128];
    const char *reason = strerror_r(errno, room, sizeof room);
    return server_fail(err, HR_IO, "cannot listen on %s: %s",
                       server_address_show(&address->any).text, reason);
}

hr_status server_start_thread(pthread_t *thread, void *(*run)(void *), void *context,
                              hr_error *err) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    const int code = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    return code == 0 ? HR_OK : server_fail(err, HR_BUSY, "the system allows no more threads");
}

void server_trim_stack(void) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) {
        return;
    }
    void *lowest;
    size_t size;
    pthread_attr_getstack(&attributes, &lowest, &size);
    pthread_attr_destroy(&attributes);
    // The stack grows down. At least a page below this frame is left, for the call itself.
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t unused = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)lowest;
    madvise(lowest, (unused / page - 1) * page, MADV_DONTNEED);
}
