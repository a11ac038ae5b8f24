// grant.h: the part of the budget that a query may count on, which can be taken back.
//
// An operator works out its limits once, for the query's whole share. The grant says what part of
// those limits holds just now. So an operator asks before it grows, and spills if it is refused.
// Memory that cannot spill is not asked for. An allocation that takes the account past what is
// reserved for it, or that finds the budget full, waits until other queries have made room.
//
// Admission makes the decisions (admission/revocation.c). An account without a grant has its limits
// whole, and never waits. Any thread may call these functions, under an operator's locks too.
#pragma once

#include "base/activity.h"
#include "memory/memory.h"

typedef enum { HR_GRANT_GO, HR_GRANT_WAIT, HR_GRANT_FAIL } hr_grant_answer;

typedef struct hr_grant hr_grant;

// Embedded in its owner. The functions neither block nor allocate.
struct hr_grant {
    // Raises allowed_bytes to `wanted_bytes`, if it can.
    void (*ask)(hr_grant *grant, size_t wanted_bytes);
    // The account holds more than reserved_bytes, with the allocation that is about to be made.
    hr_grant_answer (*cover)(hr_grant *grant);
    // The budget has no room for what the query needs. True if it is worth trying again.
    bool (*make_room)(hr_grant *grant);
    // For tests: when `fault` strikes an ask, this takes back all that it can.
    void (*revoke)(hr_grant *grant);
    hr_fault *fault;
    const hr_activity *activity; // Its cancellation ends a wait.

    size_t whole_bytes;            // What the operators' limits add up to. Fixed while they run.
    _Atomic size_t ceiling_bytes;  // How much of that they could have now.
    _Atomic size_t allowed_bytes;  // How much of that they have.
    _Atomic size_t reserved_bytes; // For the whole account.
};

// Borrows `grant`. No other thread may be using the account.
void hr_memory_set_grant(hr_memory *account, hr_grant *grant);
hr_grant *hr_memory_grant(const hr_memory *account);

// Whether an operator may hold `size_bytes` of something for which its limit is `limit_bytes`.
bool hr_grant_ask(const hr_memory *account, size_t size_bytes, size_t limit_bytes);
// What is left of a limit now. Buffers are sized by it, and what is held beyond it should be shed.
size_t hr_grant_scale(const hr_memory *account, size_t limit_bytes);

// After the budget had no room: has other queries make some, and says whether to try again. The
// second also sleeps for a moment.
bool hr_grant_make_room(const hr_memory *account);
bool hr_grant_await_room(const hr_memory *account);
// Waits until what the account holds is reserved for it. False if it cannot be.
bool hr_grant_await_cover(hr_grant *grant);
