#include "base/trace.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"

void hr_trace_add(hr_trace *trace, hr_event_kind kind, uint64_t start_ns, uint64_t query,
                  uint64_t place, uint64_t size, const char *label) {
    hr_event event = {kind, gettid(), start_ns, hr_clock_ns(), query, place, size, {0}};
    const size_t label_size = strlen(label);
    const size_t kept_size = HR_MIN(label_size, sizeof event.label - 1);
    const bool is_file = kind == HR_EVENT_READ || kind == HR_EVENT_COPY;
    memcpy(event.label, label + (is_file ? label_size - kept_size : 0), kept_size);

    pthread_mutex_lock(&trace->lock);
    if (trace->count < trace->capacity) {
        trace->events[trace->count++] = event;
    } else {
        trace->dropped_count++;
    }
    pthread_mutex_unlock(&trace->lock);
}

hr_event *hr_trace_exchange(hr_trace *trace, hr_event *spare, size_t capacity, size_t *count) {
    pthread_mutex_lock(&trace->lock);
    hr_event *const taken = trace->events;
    *count = trace->count;
    trace->events = spare;
    trace->capacity = capacity;
    trace->count = 0;
    pthread_mutex_unlock(&trace->lock);
    return taken;
}
