// timeline.c: writes a trace as Chrome's JSON while it is being recorded, on a thread of its own.
#include "tools/timeline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/engine.h"
#include "base/clock.h"
#include "base/trace.h"
#include "task/thread.h"
#include "json/escape.h"

#define ROUND_NS (20 * HR_NS_PER_MS)
#define EVENTS_MIN 256
#define EVENTS_MAX 16384
#define BUDGET_SHARE 64 // For each of the two arrays of events.
#define TEXT_BYTES (64 * HR_KIB)
#define NAMED_THREADS_MAX 2048

typedef struct {
    hr_trace trace;
    hr_memory *budget;
    hr_write_function *write;
    void *context;
    uint64_t origin_ns;
    size_t capacity;
    hr_event *arrays; // Two: the trace fills one while the other is written.
    pthread_t thread;
    pthread_cond_t woken; // With the trace's lock, as is the next.
    bool is_ending;

    // For the writing thread, and after it has ended.
    hr_event *spare;
    hr_buffer text;
    uint64_t event_count;
    int32_t named_threads[NAMED_THREADS_MAX];
    size_t named_count;
    hr_error error;
} hr_timeline;

static void send_text(hr_timeline *self) {
    hr_error error;
    if (self->error.status == HR_OK && (self->text.size > 0 || self->text.failed) &&
        (hr_buffer_check(&self->text, &error) != HR_OK ||
         self->write(self->context, self->text.data, self->text.size, &error) != HR_OK)) {
        self->error = error;
    }
    self->text.size = 0;
}

static void append_microseconds(hr_buffer *out, const char *key, uint64_t time_ns) {
    hr_buffer_printf(out, ",\"%s\":%" PRIu64 ".%03u", key, time_ns / 1000,
                     (unsigned)(time_ns % 1000));
}

static void name_thread(hr_timeline *self, const hr_event *event) {
    const char *role = event->kind == HR_EVENT_MORSEL ? "worker" : "reader";
    if (event->kind != HR_EVENT_MORSEL && event->kind != HR_EVENT_PLAN) {
        return;
    }
    for (size_t i = 0; i < self->named_count; i++) {
        if (self->named_threads[i] == event->thread) {
            return;
        }
    }
    if (self->named_count < NAMED_THREADS_MAX) {
        self->named_threads[self->named_count++] = event->thread;
        hr_buffer_printf(&self->text,
                         ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%" PRId32
                         ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s\"}}",
                         event->thread, role);
    }
}

// Leaves the object open.
static void append_head(hr_timeline *self, const hr_event *event, char phase, uint64_t time_ns) {
    static const char *const kinds[] = {
        [HR_EVENT_QUERY] = "query",   [HR_EVENT_WAIT] = "wait", [HR_EVENT_PLAN] = "plan",
        [HR_EVENT_MORSEL] = "morsel", [HR_EVENT_READ] = "read", [HR_EVENT_COPY] = "copy"};
    hr_buffer *out = &self->text;
    hr_buffer_printf(
        out, ",\n{\"ph\":\"%c\",\"pid\":1,\"tid\":%" PRId32 ",\"cat\":\"%s\",\"name\":", phase,
        event->thread, kinds[event->kind]);
    hr_json_append_label(out, event->kind == HR_EVENT_MORSEL ? event->label : kinds[event->kind]);
    append_microseconds(out, "ts", HR_MAX(time_ns, self->origin_ns) - self->origin_ns);
}

static void append_arguments(hr_buffer *out, const hr_event *event) {
    hr_buffer_printf(out, ",\"args\":{\"query\":%" PRIu64, event->query);
    if (event->kind == HR_EVENT_MORSEL) {
        hr_buffer_printf(out, ",\"morsel\":%" PRIu64 ",\"rows\":%" PRIu64, event->place,
                         event->size);
    } else if (event->kind == HR_EVENT_READ || event->kind == HR_EVENT_COPY) {
        hr_buffer_printf(out,
                         ",\"offset\":%" PRIu64 ",\"bytes\":%" PRIu64 ",\"file\":", event->place,
                         event->size);
        hr_json_append_label(out, event->label);
    } else if (event->kind == HR_EVENT_QUERY) {
        hr_buffer_append_text(out, ",\"sql\":");
        hr_json_append_label(out, event->label);
    }
    hr_buffer_append_text(out, "}}");
}

// Events of one thread must nest, so those that overlap are pairs of asynchronous ones.
static void append_event(hr_timeline *self, const hr_event *event) {
    hr_buffer *out = &self->text;
    name_thread(self, event);
    if (event->kind == HR_EVENT_MORSEL || event->kind == HR_EVENT_COPY ||
        event->kind == HR_EVENT_PLAN) {
        append_head(self, event, 'X', event->start_ns);
        append_microseconds(out, "dur", event->end_ns - event->start_ns);
        append_arguments(out, event);
        return;
    }
    append_head(self, event, 'b', event->start_ns);
    hr_buffer_printf(out, ",\"id\":%" PRIu64, ++self->event_count);
    append_arguments(out, event);
    append_head(self, event, 'e', event->end_ns);
    hr_buffer_printf(out, ",\"id\":%" PRIu64 "}", self->event_count);
}

// With a `capacity` of 0, the trace records no more.
static void write_events(hr_timeline *self, size_t capacity) {
    size_t count = 0;
    self->spare = hr_trace_exchange(&self->trace, self->spare, capacity, &count);
    for (size_t i = 0; i < count; i++) {
        append_event(self, &self->spare[i]);
        if (self->text.size >= TEXT_BYTES) {
            send_text(self);
        }
    }
}

static void *write_rounds(void *context) {
    hr_timeline *self = context;
    pthread_mutex_lock(&self->trace.lock);
    while (!self->is_ending) {
        const struct timespec until = hr_clock_timespec(hr_clock_ns() + ROUND_NS);
        (void)pthread_cond_clockwait(&self->woken, &self->trace.lock, CLOCK_MONOTONIC, &until);
        pthread_mutex_unlock(&self->trace.lock);
        write_events(self, self->capacity);
        pthread_mutex_lock(&self->trace.lock);
    }
    pthread_mutex_unlock(&self->trace.lock);
    return NULL;
}

static void free_timeline(hr_timeline *self) {
    hr_buffer_release(&self->text);
    hr_free(self->budget, self->arrays, 2 * self->capacity * sizeof(hr_event));
    free(self);
}

static hr_status open_timeline(hr_memory *budget, hr_write_function *write, void *context,
                               hr_trace **out, hr_error *err) {
    hr_timeline *self = calloc(1, sizeof *self);
    if (self == NULL) {
        return hr_fail(err, HR_NO_MEMORY, "out of memory");
    }
    const size_t affordable = hr_memory_limit(budget) / BUDGET_SHARE / sizeof(hr_event);
    self->capacity = HR_MIN(HR_MAX(affordable, EVENTS_MIN), EVENTS_MAX);
    self->budget = budget;
    self->write = write;
    self->context = context;
    self->origin_ns = hr_clock_ns();
    self->text = hr_buffer_make(budget);
    // All the room that the text will need, so that a busy query cannot make the trace fail.
    hr_status status = hr_buffer_reserve(&self->text, TEXT_BYTES + TEXT_BYTES / 4) != NULL
                           ? HR_OK
                           : hr_buffer_check(&self->text, err);
    if (status == HR_OK) {
        self->arrays = hr_alloc(budget, 2 * self->capacity * sizeof(hr_event), err);
        status = self->arrays != NULL ? HR_OK : HR_NO_MEMORY;
    }
    if (status == HR_OK) {
        self->trace = (hr_trace){.events = self->arrays, .capacity = self->capacity};
        self->spare = self->arrays + self->capacity;
        hr_buffer_append_text(&self->text, "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,\"name\":"
                                           "\"process_name\",\"args\":{\"name\":\"headrace\"}}");
        status = hr_thread_start(&self->thread, "hr-trace", write_rounds, self, err);
    }
    if (status != HR_OK) {
        free_timeline(self);
        return status;
    }
    *out = &self->trace;
    return HR_OK;
}

// Returns false if the thread had been stopped already.
static bool stop_thread(hr_timeline *self) {
    pthread_mutex_lock(&self->trace.lock);
    const bool was_running = !self->is_ending;
    self->is_ending = true;
    pthread_cond_signal(&self->woken);
    pthread_mutex_unlock(&self->trace.lock);
    if (was_running) {
        pthread_join(self->thread, NULL);
    }
    return was_running;
}

hr_status hr_engine_finish_trace(hr_engine *engine, hr_error *err) {
    if (engine->trace == NULL) {
        return HR_OK;
    }
    hr_timeline *timeline = HR_CONTAINER_OF(engine->trace, hr_timeline, trace);
    if (!stop_thread(timeline)) {
        return HR_OK;
    }
    pthread_mutex_lock(&timeline->trace.lock);
    const uint64_t dropped_count = timeline->trace.dropped_count;
    pthread_mutex_unlock(&timeline->trace.lock);
    write_events(timeline, 0);
    hr_buffer_printf(&timeline->text, "\n],\"otherData\":{\"dropped_events\":%" PRIu64 "}}\n",
                     dropped_count);
    send_text(timeline);
    if (timeline->error.status != HR_OK) {
        *err = timeline->error;
    }
    return timeline->error.status;
}

static void close_trace(hr_trace *trace) {
    hr_timeline *timeline = HR_CONTAINER_OF(trace, hr_timeline, trace);
    (void)stop_thread(timeline);
    free_timeline(timeline);
}

hr_status hr_engine_start_trace(hr_engine *engine, hr_write_function *write, void *context,
                                hr_error *err) {
    if (engine->trace != NULL || engine->query_count > 0) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "a trace starts once, before the first query");
    }
    HR_TRY(open_timeline(engine->store.memory, write, context, &engine->trace, err));
    engine->close_trace = close_trace;
    hr_io_set_trace(engine->store.io, engine->trace);
    return HR_OK;
}
