// warden.h: a thread that looks after queries while their readers are elsewhere. It starts with the
// first query that it is given, and sleeps while there are none.
#pragma once

#include <pthread.h>

#include "base/error.h"

typedef struct hr_ward hr_ward;

// Embedded in its owner, which zeroes it and sets the first two members.
struct hr_ward {
    // Both run on the warden's thread with `lock` held, at each round in which that is free. The
    // first is brief, and says whether to call the second, which may block.
    bool (*needs_care)(hr_ward *ward, uint64_t now_ns);
    void (*care)(hr_ward *ward);

    pthread_mutex_t lock; // The owner holds it while it works.
    hr_ward *next;
    hr_ward **link; // What points at it; NULL while it is not watched.
    uint64_t round;
};

// Zero is a warden that has not started.
typedef struct {
    pthread_mutex_t lock; // Guards what follows.
    pthread_cond_t woken;
    hr_ward *wards;
    uint32_t idle_rounds;
    bool has_started;
    bool is_closing;
    pthread_t thread;
} hr_warden;

// The caller holds the ward's lock for these two. Removing one that is not watched does nothing.
HR_MUST_USE hr_status hr_warden_add(hr_warden *warden, hr_ward *ward, hr_error *err);
void hr_warden_remove(hr_warden *warden, hr_ward *ward);
// Every ward must have been removed.
void hr_warden_close(hr_warden *warden);
