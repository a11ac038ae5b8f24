#include "api/warden.h"

#include "base/clock.h"
#include "task/thread.h"

#define ROUND_NS (20 * HR_NS_PER_MS)
// It goes on for so many empty rounds, so that a stream of short queries need not wake it.
#define IDLE_ROUNDS_MAX 50

// Returns the next ward of this round that needs care, with its lock held.
static hr_ward *find_needy(hr_warden *self, uint64_t round) {
    const uint64_t now_ns = hr_clock_ns();
    for (hr_ward *ward = self->wards; ward != NULL; ward = ward->next) {
        if (ward->round == round || pthread_mutex_trylock(&ward->lock) != 0) {
            continue;
        }
        ward->round = round;
        if (ward->needs_care(ward, now_ns)) {
            return ward;
        }
        pthread_mutex_unlock(&ward->lock);
    }
    return NULL;
}

static void *make_rounds(void *context) {
    hr_warden *self = context;
    pthread_mutex_lock(&self->lock);
    for (uint64_t round = 1; !self->is_closing; round++) {
        if (self->idle_rounds >= IDLE_ROUNDS_MAX) {
            pthread_cond_wait(&self->woken, &self->lock);
        } else {
            const struct timespec until = hr_clock_timespec(hr_clock_ns() + ROUND_NS);
            (void)pthread_cond_clockwait(&self->woken, &self->lock, CLOCK_MONOTONIC, &until);
        }
        self->idle_rounds += self->wards == NULL;
        for (hr_ward *ward = find_needy(self, round); ward != NULL;
             ward = find_needy(self, round)) {
            pthread_mutex_unlock(&self->lock);
            ward->care(ward);
            pthread_mutex_unlock(&ward->lock);
            pthread_mutex_lock(&self->lock);
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

hr_status hr_warden_add(hr_warden *warden, hr_ward *ward, hr_error *err) {
    hr_status status = HR_OK;
    pthread_mutex_lock(&warden->lock);
    if (!warden->has_started) {
        status = hr_thread_start(&warden->thread, "hr-warden", make_rounds, warden, err);
        warden->has_started = status == HR_OK;
    }
    if (status == HR_OK) {
        ward->next = warden->wards;
        ward->link = &warden->wards;
        if (ward->next != NULL) {
            ward->next->link = &ward->next;
        }
        warden->wards = ward;
        if (warden->idle_rounds >= IDLE_ROUNDS_MAX) {
            pthread_cond_signal(&warden->woken);
        }
        warden->idle_rounds = 0;
    }
    pthread_mutex_unlock(&warden->lock);
    return status;
}

void hr_warden_remove(hr_warden *warden, hr_ward *ward) {
    pthread_mutex_lock(&warden->lock);
    if (ward->link != NULL) {
        *ward->link = ward->next;
        if (ward->next != NULL) {
            ward->next->link = ward->link;
        }
        ward->link = NULL;
    }
    pthread_mutex_unlock(&warden->lock);
}

void hr_warden_close(hr_warden *warden) {
    pthread_mutex_lock(&warden->lock);
    HR_ASSERT(warden->wards == NULL);
    warden->is_closing = true;
    pthread_cond_signal(&warden->woken);
    pthread_mutex_unlock(&warden->lock);
    if (warden->has_started) {
        pthread_join(warden->thread, NULL);
    }
}
