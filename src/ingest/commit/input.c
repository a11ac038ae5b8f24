#include "ingest/commit/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ingest/text/unpack.h"
#include "io/posix.h"
#include "ipc/format.h"

#define DRAIN_BYTES (64 * HR_KIB)
#define BODY_SEED UINT64_MAX // So that no key is taken for a run id.

// ---- Opening ----

// The magic, and the first byte of Thrift, which no header of a CSV file has.
#define PARQUET_START "PAR1\x15"

static hr_status fail_read(const hr_input *input, hr_error *err) {
    return hr_fail_errno(err, errno, "cannot read %s", input->name);
}

static hr_status read_pipe(hr_intake *intake, const hr_input *input, char *data, size_t size,
                           size_t *got, hr_error *err) {
    return hr_pipe_read(input->descriptor, input->name, (hr_pipe_watch){hr_intake_check, intake},
                        data, size, got, err);
}

// Into `copy`, unless that is NULL.
static hr_status drain(hr_intake *intake, const hr_input *input, hr_pipe_copy *copy,
                       hr_error *err) {
    char *block = hr_alloc(intake->memory, DRAIN_BYTES, err);
    if (block == NULL) {
        return HR_NO_MEMORY;
    }
    size_t size = input->taken_size;
    memcpy(block, input->head, size);
    hr_status status;
    do {
        status = copy != NULL ? hr_pipe_copy_append(copy, input->name, (hr_bytes){block, size}, err)
                              : HR_OK;
        if (status == HR_OK) {
            status = read_pipe(intake, input, block, DRAIN_BYTES, &size, err);
        }
    } while (status == HR_OK && size > 0);
    hr_free(intake->memory, block, DRAIN_BYTES);
    return status;
}

hr_status hr_input_drain(hr_intake *intake, const hr_input *input, hr_error *err) {
    return input->is_pipe ? drain(intake, input, NULL, err) : HR_OK;
}

hr_status hr_input_spool(hr_intake *intake, hr_input *input, hr_error *err) {
    if (!input->is_pipe) {
        return HR_OK;
    }
    const hr_store *store = &intake->store;
    input->copy = hr_pipe_copy_make(
        (hr_temporary_space){store->temp_dir, store->temp_limit_bytes, store->temp_used_bytes});
    input->has_copy = true;
    HR_TRY(drain(intake, input, &input->copy, err));
    hr_close(&input->descriptor);
    input->is_pipe = false;
    input->taken_size = 0;
    if (input->copy.descriptor < 0) { // It was empty.
        HR_TRY(hr_open_scratch(store->temp_dir, &input->descriptor, err));
    } else if ((input->descriptor = fcntl(input->copy.descriptor, F_DUPFD_CLOEXEC, 0)) < 0) {
        return fail_read(input, err);
    }
    hr_fingerprint_release(&input->print);
    input->print = hr_input_blank_print(intake, input);
    return hr_fingerprint_open(&input->print, err);
}

static bool starts_text(const char *head, size_t size) {
    return size < HR_INPUT_HEAD_BYTES ||
           (memcmp(head, HR_IPC_MAGIC "\0", HR_IPC_MAGIC_BYTES + 1) != 0 &&
            memcmp(head, "\xFF\xFF\xFF\xFF", sizeof(uint32_t)) != 0 &&
            memcmp(head, PARQUET_START, strlen(PARQUET_START)) != 0);
}

static hr_status read_head(hr_intake *intake, hr_input *input, bool is_regular, hr_error *err) {
    size_t size = 0;
    if (is_regular && !hr_read_at(input->descriptor, input->head, sizeof input->head, 0, &size)) {
        return fail_read(input, err);
    }
    for (size_t got = 1; !is_regular && got > 0 && size < sizeof input->head; size += got) {
        HR_TRY(read_pipe(intake, input, input->head + size, sizeof input->head - size, &got, err));
    }
    input->taken_size = is_regular ? 0 : size;
    input->is_empty = size == 0;
    input->is_packed = hr_raw_is_packed((hr_bytes){input->head, size});
    input->is_text = starts_text(input->head, size);
    return HR_OK;
}

static void set_run_id(hr_input *input, const char *id, uint64_t seed) {
    if (id != NULL) {
        const XXH128_hash_t hash = XXH3_128bits_withSeed(id, strlen(id), seed);
        input->has_run_id = true;
        input->run_id = (hr_digest){hash.high64, hash.low64};
        input->run_name = id;
    }
}

// Each further input under one run id is told apart by its place.
static void take_run_id(hr_intake *intake, hr_input *input) {
    set_run_id(input, intake->options->run_id, intake->unnamed_count);
}

hr_input hr_input_of_feed(hr_intake *intake, const char *name) {
    hr_input input = {.name = name, .descriptor = -1};
    take_run_id(intake, &input);
    return input;
}

hr_fingerprint hr_input_blank_print(hr_intake *intake, const hr_input *input) {
    return (hr_fingerprint){.path = input->name,
                            .descriptor = input->descriptor,
                            .memory = intake->memory,
                            .activity = intake->activity};
}

hr_status hr_input_open(hr_intake *intake, const char *path, hr_input *out, hr_error *err) {
    const bool is_standard = strcmp(path, "-") == 0;
    // Without O_NONBLOCK, opening a pipe would wait for a writer, past any cancellation.
    *out = (hr_input){.name = is_standard ? "standard input" : path,
                      .descriptor = is_standard
                                        ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    struct stat status;
    if (out->descriptor < 0 || fstat(out->descriptor, &status) != 0) {
        return hr_fail_errno(err, errno, "cannot open %s", out->name);
    }
    if (isatty(out->descriptor)) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "%s is a terminal; pipe rows into it", out->name);
    }
    const bool is_regular = S_ISREG(status.st_mode);
    out->is_file = is_regular && !is_standard;
    // Text is read from the start of a regular file, so what is left of one is copied as a pipe is.
    out->is_pipe = !is_regular || lseek(out->descriptor, 0, SEEK_CUR) > 0;
    out->print = hr_input_blank_print(intake, out);
    HR_TRY(out->is_pipe ? hr_fingerprint_open_stream(&out->print, err)
                        : hr_fingerprint_open(&out->print, err));
    if (!out->is_file) {
        take_run_id(intake, out);
    }
    HR_TRY(is_regular ? hr_input_spool(intake, out, err) : HR_OK);
    HR_TRY(read_head(intake, out, is_regular, err));
    out->is_empty |= out->is_file && out->print.size_bytes == 0;
    return HR_OK;
}

// Text is unpacked as it is parsed, but a query needs a file that it can seek in.
static hr_status unpack_arrow(hr_intake *intake, hr_input *input, hr_unpacked *text, char *block,
                              hr_error *err) {
    size_t size;
    HR_TRY(hr_unpacked_read_at(text, block, DRAIN_BYTES, 0, &size, err));
    input->is_text = starts_text(block, size);
    const hr_store *store = &intake->store;
    input->copy = hr_pipe_copy_make(
        (hr_temporary_space){store->temp_dir, store->temp_limit_bytes, store->temp_used_bytes});
    input->has_copy = !input->is_text;
    while (input->has_copy && size > 0) {
        HR_TRY(hr_pipe_copy_append(&input->copy, input->name, (hr_bytes){block, size}, err));
        HR_TRY(hr_unpacked_read_at(text, block, DRAIN_BYTES, input->copy.size_bytes, &size, err));
    }
    return HR_OK;
}

hr_status hr_input_open_body(hr_intake *intake, const char *key, hr_input *input, hr_error *err) {
    input->is_body = true;
    set_run_id(input, key, BODY_SEED);
    input->print = hr_input_blank_print(intake, input);
    HR_TRY(hr_fingerprint_open(&input->print, err));
    HR_TRY(read_head(intake, input, true, err));
    if (!input->is_packed) {
        return HR_OK;
    }
    hr_unpacked *text;
    HR_TRY(hr_unpacked_open(input->name, input->descriptor, input->print.size_bytes, intake->memory,
                            intake->activity, &text, err));
    char *block = hr_alloc(intake->memory, DRAIN_BYTES, err);
    const hr_status status =
        block != NULL ? unpack_arrow(intake, input, text, block, err) : HR_NO_MEMORY;
    hr_free(intake->memory, block, DRAIN_BYTES);
    hr_unpacked_close(text);
    return status;
}

void hr_input_close(hr_input *input) {
    hr_fingerprint_release(&input->print);
    hr_close(&input->descriptor);
    if (input->has_copy) {
        hr_pipe_copy_release(&input->copy);
    }
}

// ---- Afterwards ----

hr_status hr_input_describe(const hr_intake *intake, hr_input *input, hr_entry *out,
                            hr_error *err) {
    const hr_raw_tally tally = input->tally;
    *out = (hr_entry){.settings = intake->options->text_settings,
                      .digest = input->run_id,
                      .head = input->run_id.low,
                      .batch = intake->ledger.batch,
                      .folders = input->folders,
                      .passed_rows = input->earlier.rows,
                      .rows = tally.rows,
                      .rejected_rows = tally.rejected_rows};
    hr_entry_set_name(out, input->has_run_id ? input->run_name : input->name);
    if (tally.rows < input->earlier.rows || tally.rejected_rows < input->earlier.rejected_rows) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s has grown since it was taken in, but its start no longer gives the same "
                       "rows; put the new ones in a file of their own",
                       input->name);
    }
    if (!input->is_file && !(input->has_run_id && input->descriptor >= 0)) {
        return HR_OK;
    }
    HR_TRY(hr_fingerprint_finish(&input->print, input->is_text, out, err));
    if (!input->is_file) {
        out->kind = HR_ENTRY_PIPE;
        out->head = input->run_id.low;
        out->stamp = input->run_id.high;
    }
    return HR_OK;
}

static void word_outcome(const hr_intake *intake, const hr_input *input, char *out, size_t size) {
    const hr_entry *earlier = &input->earlier;
    if (earlier->run.text[0] == '\0') {
        snprintf(out, size, "skipped %s: it is empty", input->name);
        return;
    }
    hr_entry now;
    hr_entry_set_name(&now, input->name);
    char alias[sizeof earlier->name + 16] = "";
    if (input->has_run_id || strcmp(now.name, earlier->name) != 0) {
        snprintf(alias, sizeof alias, " as %s%s", input->has_run_id ? "run " : "", earlier->name);
    }
    const hr_run_time_text time = hr_run_time(&earlier->run);
    if (input->replaces) {
        snprintf(out, size,
                 "%s was cut short when it was taken in%s at %s: replaced the %" PRIu64
                 " row%s of that commit",
                 input->name, alias, time.text, input->replaced_rows,
                 input->replaced_rows == 1 ? "" : "s");
    } else if (input->outcome == HR_INTAKE_GROWN) {
        snprintf(out, size,
                 "%s has grown: skipped its first %" PRIu64 " row%s, already taken in%s at %s",
                 input->name, earlier->rows, earlier->rows == 1 ? "" : "s", alias, time.text);
    } else {
        snprintf(out, size, "skipped %s: already taken in%s at %s%s", input->name, alias, time.text,
                 intake->options->again ? ", by this same command before it was interrupted"
                                        : " (--again adds it again)");
    }
}

void hr_input_report(hr_intake *intake, const hr_input *input) {
    char message[PATH_MAX + 256];
    hr_intake_report report = {.name = input->name, .outcome = input->outcome};
    if (input->outcome != HR_INTAKE_TAKEN) {
        word_outcome(intake, input, message, sizeof message);
        report.message = message;
    }
    const bool is_skipped = input->outcome == HR_INTAKE_SKIPPED;
    if (!is_skipped) {
        report.rows = input->tally.rows - input->earlier.rows;
        report.rejected_rows = input->tally.rejected_rows - input->earlier.rejected_rows;
    }
    hr_intake_counts *totals = &intake->counts;
    hr_count(is_skipped ? &totals->skipped_inputs : &totals->inputs, 1);
    hr_count(&totals->rows, report.rows);
    hr_count(&totals->rejected_rows, report.rejected_rows);
    hr_count(&totals->passed_bytes, input->is_file ? input->print.size_bytes : 0);
    intake->options->report(intake->options->context, &report);
}
