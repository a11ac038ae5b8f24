#include "ingest/commit/recognise.h"

#include <inttypes.h>
#include <string.h>

#include "ingest/text/marks.h"

#define SEAM_BYTES 64 // That are looked at, before the place where an earlier input ended.

// ---- Entries that count ----

static uint64_t key_of(const hr_entry *entry) {
    return XXH3_64bits_withSeed(entry->run.text, HR_RUN_CHARS, entry->index);
}

hr_status hr_input_spend(hr_intake *intake, const hr_entry *entry, hr_error *err) {
    if (!intake->options->again) {
        return HR_OK;
    }
    const uint64_t key = key_of(entry);
    hr_buffer_append(&intake->spent, &key, sizeof key);
    return hr_buffer_check(&intake->spent, err);
}

// To take inputs again is to forget all entries but those that this very command made before it
// died, and each of those stands for one input.
static bool counts(const hr_intake *intake, const hr_entry *entry) {
    if (!intake->options->again || entry->batch != intake->ledger.batch) {
        return !intake->options->again;
    }
    const uint64_t key = key_of(entry);
    const uint64_t *spent = (const uint64_t *)intake->spent.data;
    for (size_t i = 0; i < intake->spent.size / sizeof *spent; i++) {
        if (spent[i] == key) {
            return false;
        }
    }
    return true;
}

// The same bytes are other rows in other key=value folders.
static bool concerns(const hr_intake *intake, const hr_input *input, const hr_entry *entry) {
    return (input->folders == 0 || entry->folders == 0 || input->folders == entry->folders) &&
           counts(intake, entry);
}

// ---- Files ----

static hr_status find_stamp(hr_intake *intake, const hr_input *input, const hr_fingerprint *print,
                            const hr_entry **out, hr_error *err) {
    hr_entries found = {0};
    if (print->stamp != 0 && print->head_count > 0) {
        HR_TRY(hr_known_find(&intake->ledger.known, HR_ENTRY_INPUT,
                             print->heads[print->head_count - 1], &found, err));
    }
    *out = NULL;
    for (size_t i = 0; i < found.count && *out == NULL; i++) {
        const hr_entry *entry = &found.entries[i];
        const bool is_same = entry->stamp == print->stamp && entry->size_bytes == print->size_bytes;
        *out = is_same && concerns(intake, input, entry) ? entry : NULL;
    }
    return HR_OK;
}

// The longest entry that the file starts with, or NULL. Sizes ascend, so it is read at most once.
static hr_status find_content(hr_intake *intake, const hr_input *input, hr_fingerprint *print,
                              const hr_entry **out, hr_error *err) {
    HR_TRY(find_stamp(intake, input, print, out, err));
    if (*out != NULL) {
        return HR_OK;
    }
    for (uint32_t head = 0; head < print->head_count; head++) {
        hr_entries found;
        HR_TRY(
            hr_known_find(&intake->ledger.known, HR_ENTRY_INPUT, print->heads[head], &found, err));
        for (size_t i = 0; i < found.count && found.entries[i].size_bytes <= print->size_bytes;
             i++) {
            const hr_entry *entry = &found.entries[i];
            // A bare header is the start of many files, and takes nothing from them.
            const bool matters =
                entry->size_bytes == print->size_bytes || entry->rows + entry->rejected_rows > 0;
            if (matters && entry->size_bytes > 0 && concerns(intake, input, entry)) {
                hr_digest digest;
                HR_TRY(hr_fingerprint_digest(print, entry->size_bytes, &digest, err));
                *out = hr_digest_equal(digest, entry->digest) ? entry : *out;
            }
        }
    }
    return HR_OK;
}

// A log that is rotated is often compressed too, so what is not known as it is stored may be known
// as text. `unpacked` is blank, and is opened only then.
static hr_status find_file(hr_intake *intake, const hr_input *input, hr_fingerprint *stored,
                           hr_fingerprint *unpacked, const hr_entry **out, hr_error *err) {
    HR_TRY(find_content(intake, input, stored, out, err));
    if (*out != NULL || !input->is_packed) {
        return HR_OK;
    }
    HR_TRY(hr_fingerprint_open_unpacked(unpacked, stored->size_bytes, err));
    return find_content(intake, input, unpacked, out, err);
}

hr_status hr_input_may_repeat(hr_intake *intake, hr_input *input, hr_input *other, bool *out,
                              hr_error *err) {
    *out = input->folders == 0 || other->folders == 0 || input->folders == other->folders;
    if (!*out || hr_likeness_may_match(&input->likeness, &other->likeness)) {
        return HR_OK;
    }
    if (!input->is_packed || other->is_packed) {
        return hr_fingerprint_starts_with(&input->print, &other->print, out, err);
    }
    hr_fingerprint unpacked = hr_input_blank_print(intake, input);
    hr_status status = hr_fingerprint_open_unpacked(&unpacked, input->print.size_bytes, err);
    if (status == HR_OK) {
        status = hr_fingerprint_starts_with(&unpacked, &other->print, out, err);
    }
    hr_fingerprint_release(&unpacked);
    return status;
}

// ---- Other forms of an earlier file ----

static hr_status fail_alike(const hr_input *input, const hr_entry *entry, hr_error *err) {
    return hr_fail(err, HR_UNSUPPORTED,
                   "%s looks like an edited, shortened or decompressed form of %s, taken in at %s, "
                   "so rows that they share would be in the table twice. Leave it out; or to add "
                   "all of its rows, ingest it alone with --again",
                   input->name, entry->name, hr_run_time(&entry->run).text);
}

// An entry that has no more rows than the one the file starts with is only that one, or its past.
static hr_status check_likeness(hr_intake *intake, const hr_input *input, hr_entry_kind kind,
                                uint64_t head, hr_error *err) {
    hr_entries found;
    HR_TRY(hr_known_find(&intake->ledger.known, kind, head, &found, err));
    hr_entry own;
    hr_entry_set_name(&own, input->name);
    for (size_t i = 0; i < found.count; i++) {
        const hr_entry *entry = &found.entries[i];
        if (entry->rows > input->earlier.rows && concerns(intake, input, entry) &&
            (kind == HR_ENTRY_INPUT ||
             hr_likeness_matches(&input->likeness, entry, strcmp(entry->name, own.name) == 0))) {
            return fail_alike(input, entry, err);
        }
    }
    return HR_OK;
}

// `text` is the file's, unpacked if need be.
static hr_status check_novelty(hr_intake *intake, hr_input *input, hr_fingerprint *text,
                               hr_error *err) {
    hr_likeness *likeness = &input->likeness;
    HR_TRY(hr_likeness_read(text, likeness, err));
    if (intake->options->again) {
        return HR_OK;
    }
    for (hr_entry_kind kind = HR_ENTRY_OPENING; kind <= HR_ENTRY_CLOSING; kind++) {
        HR_TRY(check_likeness(intake, input, kind, hr_likeness_head(likeness, kind), err));
    }
    // Version 1 kept no lines, but a head of full size tells that the first 64 KiB are the same.
    return text->head_count == HR_HEAD_COUNT_MAX && likeness->opening.count > 0
               ? check_likeness(intake, input, HR_ENTRY_INPUT, text->heads[HR_HEAD_COUNT_MAX - 1],
                                err)
               : HR_OK;
}

// ---- Growth ----

// Whether a line ends at `seam`, in text of one or two bytes a character.
static bool ends_line(const char *seam) {
    return hr_raw_is_line_end(seam[-1]) || hr_raw_is_line_end(seam[0]) ||
           (seam[-1] == '\0' && hr_raw_is_line_end(seam[-2])) ||
           (seam[0] == '\0' && hr_raw_is_line_end(seam[1]));
}

// Whether what lies before `seam` cannot be a whole object of JSON.
static bool leaves_object_open(const char *seam) {
    const char *last = seam - 1;
    while (last > seam - SEAM_BYTES && (*last == ' ' || *last == '\t')) {
        last--;
    }
    return strchr("} \t", *last) == NULL;
}

// The earlier input's commit is retired, and its rows are taken anew with the rest. If its last
// line `was_cut`, that may be the last that it rejected.
static void plan_replacement(hr_input *input, bool was_cut) {
    input->replaces = true;
    input->replaced_rows = input->earlier.rows - input->earlier.passed_rows;
    input->earlier.rows = input->earlier.passed_rows;
    input->earlier.rejected_rows -= was_cut && input->earlier.rejected_rows > 0;
}

// The bytes around the place where the earlier input ended, which is at SEAM_BYTES.
typedef struct {
    char text[SEAM_BYTES + 2];
} surroundings;

static hr_status read_seam(hr_fingerprint *print, uint64_t offset, surroundings *out,
                           hr_error *err) {
    const size_t before = HR_MIN(offset, SEAM_BYTES);
    *out = (surroundings){0};
    return hr_fingerprint_read(print, out->text + SEAM_BYTES - before, before + 2, offset - before,
                               &(size_t){0}, err);
}

// A writer's buffer ends anywhere. A line of JSON that was cut short was rejected, and so is new
// now; but in delimited text it may have been taken for a row.
static hr_status check_seam(const hr_intake *intake, hr_input *input, hr_fingerprint *print,
                            hr_error *err) {
    hr_entry *earlier = &input->earlier;
    char start[2] = {0};
    surroundings near;
    const char *seam = near.text + SEAM_BYTES;
    HR_TRY(hr_fingerprint_read(print, start, sizeof start, 0, &(size_t){0}, err));
    HR_TRY(read_seam(print, earlier->size_bytes, &near, err));
    if (ends_line(seam)) {
        return HR_OK;
    }
    const hr_raw_format format = intake->options->text.format;
    const bool is_json = format == HR_RAW_JSONL ||
                         (format == HR_RAW_ANY_FORMAT && memcmp(start, "{\"", sizeof start) == 0);
    if (is_json && earlier->rejected_rows > 0 && leaves_object_open(seam)) {
        earlier->rejected_rows--;
        return HR_OK;
    }
    // Objects need no line break between them, and with no row rejected the last one was whole.
    if (is_json && earlier->rejected_rows == 0 && !leaves_object_open(seam) &&
        seam[seam[0] == ' '] == '{') {
        return HR_OK;
    }
    if (earlier->file_count != HR_SHARED_FILES) {
        plan_replacement(input, true);
        return HR_OK;
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   "%s has grown since it was taken in at %s, when its last line was not yet "
                   "whole, so that row may be wrong in the table. Delete the files there with %s "
                   "in their names, in its ledger too, and ingest their inputs again; or if "
                   "this is another file, give --again",
                   input->name, hr_run_time(&earlier->run).text, earlier->run.text);
}

// The rows that were taken are passed over by their number, so they must be read as they were then.
static hr_status check_growth(const hr_intake *intake, hr_input *input, hr_fingerprint *print,
                              hr_error *err) {
    // A compressed file grows by whole members, which are taken to hold whole lines.
    if (!input->is_packed || print->unpacked != NULL) {
        HR_TRY(check_seam(intake, input, print, err));
    }
    if (input->earlier.settings != intake->options->text_settings) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s has grown since it was taken in at %s, with other options for reading "
                       "text; give those to add its new rows, or --again to add all of them",
                       input->name, hr_run_time(&input->earlier.run).text);
    }
    return HR_OK;
}

static hr_status recognise_file(hr_intake *intake, hr_input *input, hr_fingerprint *unpacked,
                                hr_error *err) {
    const hr_entry *found;
    HR_TRY(find_file(intake, input, &input->print, unpacked, &found, err));
    hr_fingerprint *print = unpacked->unpacked != NULL ? unpacked : &input->print;
    if (found != NULL) {
        char next;
        size_t got;
        input->earlier = *found;
        HR_TRY(hr_fingerprint_read(print, &next, sizeof next, found->size_bytes, &got, err));
        input->outcome = got > 0 ? HR_INTAKE_GROWN : HR_INTAKE_SKIPPED;
        HR_TRY(hr_input_spend(intake, found, err));
    }
    if (input->outcome == HR_INTAKE_SKIPPED || !input->is_text) {
        return HR_OK;
    }
    if (input->is_packed && unpacked->unpacked == NULL) {
        HR_TRY(hr_fingerprint_open_unpacked(unpacked, input->print.size_bytes, err));
    }
    HR_TRY(check_novelty(intake, input, input->is_packed ? unpacked : &input->print, err));
    return input->outcome == HR_INTAKE_GROWN ? check_growth(intake, input, print, err) : HR_OK;
}

// ---- Run ids ----

// The entry with the most bytes, since a pipe is replaced only by one that extends it.
static hr_status find_run_id(hr_intake *intake, hr_digest id, const hr_entry **out, hr_error *err) {
    hr_entries found;
    *out = NULL;
    HR_TRY(hr_known_find(&intake->ledger.known, HR_ENTRY_INPUT, id.low, &found, err));
    for (size_t i = 0; i < found.count && *out == NULL; i++) {
        const hr_entry *entry = &found.entries[i];
        const bool has_id = entry->size_bytes == 0 && hr_digest_equal(entry->digest, id);
        *out = has_id && counts(intake, entry) ? entry : NULL;
    }
    HR_TRY(hr_known_find(&intake->ledger.known, HR_ENTRY_PIPE, id.low, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        const hr_entry *entry = &found.entries[i];
        *out = entry->stamp == id.high && counts(intake, entry) ? entry : *out;
    }
    return HR_OK;
}

// The longest of the run id's entries that the pipe starts with, or NULL. With --again an id can
// have several that differ.
static hr_status find_pipe(hr_intake *intake, hr_input *input, const hr_entry **out,
                           hr_error *err) {
    hr_fingerprint *print = &input->print;
    hr_entries found;
    *out = NULL;
    HR_TRY(hr_known_find(&intake->ledger.known, HR_ENTRY_PIPE, input->run_id.low, &found, err));
    for (size_t i = 0; i < found.count; i++) {
        const hr_entry *entry = &found.entries[i];
        const bool can_compare = print->is_stream ? entry->size_bytes == print->size_bytes
                                                  : entry->size_bytes <= print->size_bytes;
        if (can_compare && entry->stamp == input->run_id.high && counts(intake, entry)) {
            hr_digest digest;
            HR_TRY(hr_fingerprint_digest(print, entry->size_bytes, &digest, err));
            *out = hr_digest_equal(digest, entry->digest) ? entry : *out;
        }
    }
    return HR_OK;
}

// A pipe whose writer dies ends as any other does, perhaps within a row. Its retry tells.
static hr_status compare_pipe(hr_intake *intake, hr_input *input, hr_error *err) {
    const hr_entry longest = input->earlier;
    const hr_run_time_text time = hr_run_time(&longest.run);
    const hr_entry *found;
    HR_TRY(input->is_spent ? HR_OK : hr_input_spool(intake, input, err));
    HR_TRY(find_pipe(intake, input, &found, err));
    if (found != NULL && found->size_bytes == input->print.size_bytes) {
        input->earlier = *found;
        return HR_OK;
    }
    if (input->is_body) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "the key \"%.100s\" was used at %s, for other rows than these",
                       input->run_name, time.text);
    }
    if (input->print.is_stream) {
        return hr_fail(err, HR_BUSY,
                       "%s was not added: another ingest took in other bytes under the --run-id "
                       "\"%s\" meanwhile; run the command again to compare them",
                       input->name, longest.name);
    }
    if (found == NULL || key_of(found) != key_of(&longest)) {
        return hr_fail(err, HR_UNSUPPORTED,
                       "%s has other bytes than were taken in under the --run-id \"%s\" at %s: its "
                       "%" PRIu64 " do not start with those %" PRIu64 ". Give it a run id of its "
                       "own, or --again, to add all of its rows",
                       input->name, longest.name, time.text, input->print.size_bytes,
                       longest.size_bytes);
    }
    surroundings near;
    HR_TRY(read_seam(&input->print, longest.size_bytes, &near, err));
    input->outcome = HR_INTAKE_GROWN;
    plan_replacement(input, !ends_line(near.text + SEAM_BYTES));
    return HR_OK;
}

hr_status hr_input_recognise(hr_intake *intake, hr_input *input, hr_error *err) {
    input->outcome = input->is_empty ? HR_INTAKE_SKIPPED : HR_INTAKE_TAKEN;
    input->earlier = (hr_entry){0};
    input->replaces = false;
    if (input->is_file) {
        hr_fingerprint unpacked = hr_input_blank_print(intake, input);
        const hr_status status = recognise_file(intake, input, &unpacked, err);
        hr_fingerprint_release(&unpacked);
        return status;
    }
    const hr_entry *found = NULL;
    HR_TRY(input->has_run_id ? find_run_id(intake, input->run_id, &found, err) : HR_OK);
    if (found == NULL) {
        return HR_OK;
    }
    input->earlier = *found;
    input->outcome = HR_INTAKE_SKIPPED;
    if (found->kind == HR_ENTRY_PIPE && input->descriptor >= 0) {
        HR_TRY(compare_pipe(intake, input, err));
    }
    return hr_input_spend(intake, &input->earlier, err);
}

// The other run may have seen more of the file than we did, so this looks at it as it is now.
hr_status hr_input_is_overtaken(hr_intake *intake, const hr_input *input, bool *out,
                                hr_error *err) {
    const hr_entry *found = NULL;
    hr_status status = input->has_run_id ? find_run_id(intake, input->run_id, &found, err) : HR_OK;
    if (input->is_file) {
        hr_fingerprint stored = hr_input_blank_print(intake, input);
        hr_fingerprint unpacked = stored;
        status = hr_fingerprint_open(&stored, err);
        if (status == HR_OK) {
            status = find_file(intake, input, &stored, &unpacked, &found, err);
        }
        hr_fingerprint_release(&unpacked);
        hr_fingerprint_release(&stored);
    }
    *out = found != NULL && key_of(found) != key_of(&input->earlier);
    return status;
}
