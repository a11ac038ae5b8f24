// trace.h: collects timed events in a fixed space, from any thread, for one reader to take away.
// Code that records holds a pointer that is NULL while there is no trace, and then does nothing.
#pragma once

#include <pthread.h>

#include "base/base.h"

typedef enum {
    HR_EVENT_QUERY, // From its arrival to its end. The label is its SQL.
    HR_EVENT_WAIT,  // In the queue.
    HR_EVENT_PLAN,
    HR_EVENT_MORSEL, // One step of a lane. The label is its operator.
    HR_EVENT_READ,   // One request to the disk. The label is the file.
    HR_EVENT_COPY,   // From the page cache.
} hr_event_kind;

#define HR_EVENT_LABEL_BYTES 200

typedef struct {
    hr_event_kind kind;
    int32_t thread;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t query; // 0 for none.
    uint64_t place; // A morsel's number, or an offset in a file.
    uint64_t size;  // Rows, or bytes.
    char label[HR_EVENT_LABEL_BYTES];
} hr_event;

typedef struct {
    pthread_mutex_t lock; // Guards the rest.
    hr_event *events;
    size_t capacity;
    size_t count;
    uint64_t dropped_count; // For lack of room.
} hr_trace;

// Records an event that ends now, on this thread. Of a long label, a file keeps the end and the
// others the start.
void hr_trace_add(hr_trace *trace, hr_event_kind kind, uint64_t start_ns, uint64_t query,
                  uint64_t place, uint64_t size, const char *label);

// Takes the events, and leaves the trace `spare`, which has room for `capacity`.
hr_event *hr_trace_exchange(hr_trace *trace, hr_event *spare, size_t capacity, size_t *count);
