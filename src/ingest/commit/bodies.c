// bodies.c: each body becomes a file without a name, and then goes the way of any other input.
// Bodies of one format are read as one feed. If a group fails for what is
// in it, its halves are tried in turn, down to the body that is at fault.
#include "ingest/commit/bodies.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "ingest/commit/recognise.h"
#include "ingest/commit/run.h"
#include "io/write.h"

#define BODIES_MAX 64 // In one commit. Each takes a descriptor.
#define TRIES_MAX 8   // Where another writer has changed what the rows were checked against.
#define ARROW_GROUP (HR_RAW_JSONL + 1) // It comes after one for each format of text.

typedef struct {
    hr_intake *intake;
    hr_intake_body *bodies;
    hr_input inputs[BODIES_MAX]; // One for each body.
    uint32_t count;
    hr_input *groups[ARROW_GROUP + 1][BODIES_MAX];
} batch;

static hr_intake_body *body_of(batch *b, const hr_input *input) {
    return &b->bodies[input - b->inputs];
}

static hr_status open_body(hr_intake *intake, const hr_intake_body *body, hr_input *out,
                           hr_error *err) {
    *out = (hr_input){.name = body->name,
                      .format = body->format,
                      .descriptor = memfd_create("body", MFD_CLOEXEC)};
    if (out->descriptor < 0 || !hr_write_all(out->descriptor, body->bytes.data, body->bytes.size)) {
        return hr_fail_errno(err, errno, "cannot hold %s", body->name);
    }
    return hr_input_open_body(intake, body->key, out, err);
}

// Whether the failure may be that of one body, and left the table as it was.
static bool may_be_one_body(const hr_intake *intake, hr_status status) {
    return !intake->has_failed_late &&
           (status == HR_INVALID_ARGUMENT || status == HR_INVALID_VALUE ||
            status == HR_UNSUPPORTED || status == HR_CORRUPT || status == HR_NO_MEMORY);
}

// A damaged body is a bad value, where a damaged table is not the sender's fault.
static void set_failure(hr_intake_body *body, const hr_error *err) {
    body->error = *err;
    if (err->status == HR_CORRUPT && strncmp(err->message, body->name, strlen(body->name)) == 0) {
        body->error.status = HR_INVALID_VALUE;
    }
}

// Leaves in `group` only those that are still to be added.
static uint32_t keep_new(batch *b, hr_input **group, uint32_t count) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        hr_intake_body *body = body_of(b, group[i]);
        hr_error err;
        if (hr_input_recognise(b->intake, group[i], &err) != HR_OK) {
            body->error = err;
        } else if (group[i]->outcome != HR_INTAKE_SKIPPED) {
            group[kept++] = group[i];
        } else {
            body->is_repeat = group[i]->earlier.run.text[0] != '\0';
            body->rows = group[i]->earlier.rows;
            hr_input_report(b->intake, group[i]);
        }
    }
    return kept;
}

static void add_group(batch *b, hr_input **group, uint32_t count) {
    hr_status status = HR_OK;
    hr_error err;
    uint32_t try_count = 0;
    for (bool is_committed = false; status == HR_OK && !is_committed;) {
        count = keep_new(b, group, count);
        if (count == 0) {
            return;
        }
        status = hr_run_inputs(b->intake, group, count, true, &is_committed, &err);
        if (status == HR_BUSY && !b->intake->has_failed_late && ++try_count < TRIES_MAX) {
            status = hr_ledger_refresh(&b->intake->ledger, &err);
        }
    }
    if (count > 1 && may_be_one_body(b->intake, status)) {
        add_group(b, group, count / 2);
        add_group(b, group + count / 2, count - count / 2);
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (status == HR_OK) {
            body_of(b, group[i])->rows = group[i]->tally.rows;
            hr_input_report(b->intake, group[i]);
        } else {
            set_failure(body_of(b, group[i]), &err);
        }
    }
}

static void add_batch(batch *b) {
    hr_error err;
    const hr_status status = hr_ledger_refresh(&b->intake->ledger, &err);
    uint32_t counts[ARROW_GROUP + 1] = {0};
    for (uint32_t i = 0; i < b->count; i++) {
        hr_input *input = &b->inputs[i];
        *input = (hr_input){.descriptor = -1};
        if (status != HR_OK || open_body(b->intake, &b->bodies[i], input, &err) != HR_OK) {
            set_failure(&b->bodies[i], &err);
        } else {
            const uint32_t group = input->is_text ? input->format : ARROW_GROUP;
            b->groups[group][counts[group]++] = input;
        }
    }
    for (uint32_t group = 0; group <= ARROW_GROUP; group++) {
        add_group(b, b->groups[group], counts[group]);
    }
    for (uint32_t i = 0; i < b->count; i++) {
        hr_input_close(&b->inputs[i]);
    }
}

// A body waits until the ledger knows any earlier one of its key.
static uint32_t count_batch(const hr_intake_body *bodies, size_t count) {
    uint32_t taken = 0;
    for (; taken < HR_MIN(count, BODIES_MAX); taken++) {
        for (uint32_t i = 0; i < taken && bodies[taken].key != NULL; i++) {
            if (hr_setting_equal(bodies[i].key, bodies[taken].key)) {
                return taken;
            }
        }
    }
    return taken;
}

void hr_intake_add_bodies(hr_intake *intake, hr_intake_body *bodies, size_t count) {
    hr_error err = {.position = -1};
    batch *b = hr_alloc(intake->memory, sizeof *b, &err);
    for (size_t i = 0; i < count; i++) {
        bodies[i].error = err;
        bodies[i].is_repeat = false;
        bodies[i].rows = 0;
    }
    for (size_t at = 0; b != NULL && at < count; at += b->count) {
        b->intake = intake;
        b->bodies = bodies + at;
        b->count = count_batch(bodies + at, count - at);
        add_batch(b);
    }
    hr_free(intake->memory, b, sizeof *b);
}
