#include "memory/grant.h"

#include <time.h>

#include "base/checkpoint.h"
#include "base/clock.h"

// Memory is freed without notice, so a thread that waits for it looks this often.
#define POLL_NS (2 * HR_NS_PER_MS)

static size_t in_proportion(size_t size_bytes, size_t part, size_t whole) {
    return part >= whole ? size_bytes : (size_t)((double)size_bytes * (double)part / (double)whole);
}

bool hr_grant_ask(const hr_memory *account, size_t size_bytes, size_t limit_bytes) {
    hr_grant *grant = hr_memory_grant(account);
    if (grant == NULL || size_bytes > limit_bytes) {
        return size_bytes <= limit_bytes;
    }
    if (hr_fault_strikes(grant->fault)) {
        grant->revoke(grant);
        return false;
    }
    const size_t wanted_bytes = in_proportion(grant->whole_bytes, size_bytes, limit_bytes);
    if (HR_UNLIKELY(wanted_bytes > grant->allowed_bytes)) {
        grant->ask(grant, wanted_bytes);
    }
    return wanted_bytes <= grant->allowed_bytes;
}

size_t hr_grant_scale(const hr_memory *account, size_t limit_bytes) {
    const hr_grant *grant = hr_memory_grant(account);
    return grant != NULL ? in_proportion(limit_bytes, grant->ceiling_bytes, grant->whole_bytes)
                         : limit_bytes;
}

// False if the statement must stop. On a worker, the checks also bring in a stand-in for it
// (task/workers.h), so the queries that are to make room go on running.
static bool doze(const hr_grant *grant) {
    (void)nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    hr_error ignored;
    return hr_activity_check(grant->activity, &ignored) == HR_OK &&
           hr_checkpoint(HR_CHECKPOINT_WORK, &ignored) == HR_OK;
}

bool hr_grant_make_room(const hr_memory *account) {
    hr_grant *grant = hr_memory_grant(account);
    return grant != NULL && grant->make_room(grant);
}

bool hr_grant_await_room(const hr_memory *account) {
    return hr_grant_make_room(account) && doze(hr_memory_grant(account));
}

bool hr_grant_await_cover(hr_grant *grant) {
    hr_grant_answer answer = grant->cover(grant);
    while (answer == HR_GRANT_WAIT && doze(grant)) {
        answer = grant->cover(grant);
    }
    return answer == HR_GRANT_GO;
}
