#include "ledger/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <xxhash.h>

#include "text/parse.h"
#include "text/utf8.h"

#define DIGITS "0123456789"
#define PLAIN_CHARS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ._-"
#define ENTRY_ENDING ".input"     // Or an input's name might make it match a glob such as *.arrow.
#define ESCAPED_NAME_CHARS_MAX 32 // The other fields leave this much of NAME_MAX.
#define NUMBER_CHARS 12
#define RECORD_START "headrace commit "
#define RECORD_END_CHARS (sizeof "end 0123456789abcdef\n" - 1)

// ---- Runs ----

hr_run hr_run_make(struct timespec time, uint32_t noise) {
    struct tm parts = {0};
    gmtime_r(&time.tv_sec, &parts);
    hr_run run = {0};
    const size_t size = strftime(run.text, sizeof run.text, "%Y%m%d-%H%M%S", &parts);
    snprintf(run.text + size, sizeof run.text - size, "-%06ld-%08" PRIx32, time.tv_nsec / 1000,
             noise);
    return run;
}

bool hr_run_parse(const char *text, hr_run *out) {
    if (strspn(text, HR_LEDGER_HEX_DIGITS "-") != HR_RUN_CHARS) {
        return false;
    }
    *out = (hr_run){0};
    memcpy(out->text, text, HR_RUN_CHARS);
    return true;
}

bool hr_run_of_file(const char *path, hr_run *out) {
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    if (strncmp(name, HR_DATA_FILE_START, strlen(HR_DATA_FILE_START)) != 0) {
        return false;
    }
    hr_run start = {0};
    name += strlen(HR_DATA_FILE_START);
    memcpy(start.text, name, strnlen(name, HR_RUN_CHARS));
    return hr_run_parse(start.text, out);
}

bool hr_run_equal(const hr_run *a, const hr_run *b) {
    return strcmp(a->text, b->text) == 0;
}

hr_run_time_text hr_run_time(const hr_run *run) {
    const char *at = run->text;
    hr_run_time_text time;
    snprintf(time.text, sizeof time.text, "%.4s-%.2s-%.2s %.2s:%.2s:%.2s UTC", at, at + 4, at + 6,
             at + 9, at + 11, at + 13);
    return time;
}

// ---- Names ----

static bool is_plain(char byte) {
    return strchr(PLAIN_CHARS, byte) != NULL;
}

void hr_name_escape(const char *text, char *out) {
    for (; *text != '\0'; text++) {
        if (is_plain(*text)) {
            *out++ = *text;
        } else {
            out += snprintf(out, sizeof "%00", "%%%02x", (uint8_t)*text);
        }
    }
    *out = '\0';
}

void hr_name_unescape(char *text) {
    char *out = text;
    while (*text != '\0') {
        if (*text == '%' && strspn(text + 1, HR_LEDGER_HEX_DIGITS) >= 2) {
            *out++ = (char)hr_hex_byte(text + 1);
            text += 3;
        } else {
            *out++ = *text++;
        }
    }
    *out = '\0';
}

// ---- Entries ----

static const char *const entry_words[] = {[HR_ENTRY_INPUT] = "file.",
                                          [HR_ENTRY_PIPE] = "pipe.",
                                          [HR_ENTRY_OPENING] = "opening.",
                                          [HR_ENTRY_CLOSING] = "closing."};

void hr_entry_set_name(hr_entry *entry, const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash == NULL ? path : slash + 1;
    size_t size = 0;
    for (size_t width = 0; name[size] != '\0'; size++) {
        width += is_plain(name[size]) ? 1 : 3;
        if (width > ESCAPED_NAME_CHARS_MAX) {
            break;
        }
    }
    while (size > 0 && hr_utf8_is_continuation(name[size])) {
        size--;
    }
    snprintf(entry->name, sizeof entry->name, "%.*s", (int)size, name);
}

// These fields are all of an entry of version 1.
static hr_file_name encode_fields(const hr_entry *entry) {
    char name[3 * sizeof entry->name];
    hr_name_escape(entry->name, name);
    hr_file_name out;
    snprintf(out.text, sizeof out.text,
             "%s.%" PRIu32 ".%" PRIu64 ".%016" PRIx64 "%016" PRIx64 ".%" PRIx64 ".%" PRIx64
             ".%" PRIx32 ".%" PRIx64 ".%" PRIu64 ".%" PRIu64 ".%.56s" ENTRY_ENDING,
             entry->run.text, entry->index, entry->size_bytes, entry->digest.high,
             entry->digest.low, entry->head, entry->stamp, entry->settings, entry->batch,
             entry->rows, entry->rejected_rows, name);
    return out;
}

hr_file_name hr_entry_encode(const hr_entry *entry) {
    hr_file_name out;
    char *end =
        out.text + snprintf(out.text, sizeof out.text, "%s%" PRIx32 ".%" PRIx32 ".%" PRIu64 ".",
                            entry_words[entry->kind], entry->folders, entry->file_count,
                            entry->passed_rows);
    const hr_file_name fields = encode_fields(entry);
    *(char *)mempcpy(end, fields.text, strnlen(fields.text, (size_t)(out.text + NAME_MAX - end))) =
        '\0';
    return out;
}

// Reads up to `digits_max` digits at *at, and passes any dot after them.
static uint64_t take_number(const char **at, int base, size_t digits_max) {
    char digits[24] = {0};
    const size_t size = HR_MIN(strspn(*at, base == 10 ? DIGITS : HR_LEDGER_HEX_DIGITS), digits_max);
    memcpy(digits, *at, size);
    *at += size + ((*at)[size] == '.');
    return strtoull(digits, NULL, base);
}

static bool decode_fields(const char *name, hr_entry *out) {
    if (!hr_run_parse(name, &out->run) || name[HR_RUN_CHARS] != '.') {
        return false;
    }
    const char *at = name + HR_RUN_CHARS + 1;
    out->index = (uint32_t)take_number(&at, 10, 10);
    out->size_bytes = take_number(&at, 10, 20);
    out->digest.high = take_number(&at, 16, 16);
    out->digest.low = take_number(&at, 16, 16);
    out->head = take_number(&at, 16, 16);
    out->stamp = take_number(&at, 16, 16);
    out->settings = (uint32_t)take_number(&at, 16, 8);
    out->batch = take_number(&at, 16, 16);
    out->rows = take_number(&at, 10, 20);
    out->rejected_rows = take_number(&at, 10, 20);
    const size_t size = strlen(at) - HR_MIN(strlen(at), strlen(ENTRY_ENDING));
    snprintf(out->name, sizeof out->name, "%.*s", (int)size, at);
    hr_name_unescape(out->name);
    // An entry has one spelling, so this finds any field that is missing or out of range.
    return strcmp(encode_fields(out).text, name) == 0;
}

bool hr_entry_decode(const char *name, hr_entry *out) {
    *out = (hr_entry){.file_count = HR_SHARED_FILES};
    for (size_t kind = 0; kind < HR_COUNT_OF(entry_words); kind++) {
        if (strncmp(name, entry_words[kind], strlen(entry_words[kind])) == 0) {
            const char *at = name + strlen(entry_words[kind]);
            out->kind = (hr_entry_kind)kind;
            out->folders = (uint32_t)take_number(&at, 16, 8);
            out->file_count = (uint32_t)take_number(&at, 16, 8);
            out->passed_rows = take_number(&at, 10, 20);
            return decode_fields(at, out) && strcmp(hr_entry_encode(out).text, name) == 0;
        }
    }
    return decode_fields(name, out);
}

// ---- Verdicts ----

hr_file_name hr_commit_name(uint64_t number) {
    hr_file_name name;
    snprintf(name.text, sizeof name.text, "%0*" PRIu64, NUMBER_CHARS, number);
    return name;
}

uint64_t hr_commit_number(const char *name) {
    return strspn(name, DIGITS) == NUMBER_CHARS ? strtoull(name, NULL, 10) : 0;
}

hr_file_name hr_verdict_encode(const hr_verdict *verdict) {
    static const char *const words[] = {[HR_VERDICT_ADDED] = "added",
                                        [HR_VERDICT_REPLACED] = "replaced",
                                        [HR_VERDICT_VOID] = "void"};
    hr_file_name name = hr_commit_name(verdict->number);
    const size_t size = strlen(name.text);
    snprintf(name.text + size, sizeof name.text - size, ".%s.%s", verdict->run.text,
             words[verdict->kind]);
    return name;
}

bool hr_verdict_decode(const char *name, hr_verdict *out) {
    out->number = hr_commit_number(name);
    if (out->number == 0 || name[NUMBER_CHARS] != '.' ||
        !hr_run_parse(name + NUMBER_CHARS + 1, &out->run)) {
        return false;
    }
    for (int kind = HR_VERDICT_ADDED; kind <= HR_VERDICT_VOID; kind++) {
        out->kind = (hr_verdict_kind)kind;
        if (strcmp(hr_verdict_encode(out).text, name) == 0) {
            return true;
        }
    }
    return false;
}

// ---- Records ----

static void encode_paths(const char *word, const char *const *paths, size_t count, hr_buffer *out) {
    for (size_t i = 0; i < count; i++) {
        hr_buffer_printf(out, "%s ", word);
        char *escaped = hr_buffer_reserve(out, 3 * strlen(paths[i]) + 1);
        if (escaped != NULL) {
            hr_name_escape(paths[i], escaped);
            out->size += strlen(escaped);
        }
        hr_buffer_append_byte(out, '\n');
    }
}

void hr_record_encode(const hr_record *record, hr_buffer *out) {
    hr_buffer_printf(out, RECORD_START "%d\nrun %s\n", HR_LEDGER_VERSION, record->run.text);
    for (size_t i = 0; i < record->entry_count; i++) {
        hr_buffer_printf(out, "input %s\n", hr_entry_encode(&record->entries[i]).text);
    }
    for (size_t i = 0; i < record->file_count; i++) {
        hr_buffer_printf(out, "file %s %s\n", record->files[i].path, record->files[i].ticket);
    }
    encode_paths("retire", record->retired, record->retired_count, out);
    encode_paths("mark", record->marks, record->mark_count, out);
    for (size_t i = 0; i < record->fenced_count; i++) {
        hr_buffer_printf(out, "fence %s\n", record->fenced[i].text);
    }
    hr_buffer_printf(out, "end %016" PRIx64 "\n", (uint64_t)XXH3_64bits(out->data, out->size));
}

static bool is_whole(hr_bytes text) {
    if (text.size < strlen(RECORD_START) + RECORD_END_CHARS) {
        return false;
    }
    const size_t size = text.size - RECORD_END_CHARS;
    char end[RECORD_END_CHARS + 1];
    snprintf(end, sizeof end, "end %016" PRIx64 "\n", (uint64_t)XXH3_64bits(text.data, size));
    return memcmp(text.data, RECORD_START, strlen(RECORD_START)) == 0 &&
           memcmp(text.data + size, end, RECORD_END_CHARS) == 0;
}

static size_t count_lines(const char *text, const char *start) {
    size_t count = 0;
    for (; (text = strstr(text, start)) != NULL; text++) {
        count++;
    }
    return count;
}

// Whoever carries out a record moves files as it says, so it may name nothing outside the table.
static bool stays_inside(const char *path) {
    for (const char *part = path;; part++) {
        const size_t size = strcspn(part, "/");
        if (size == 0 || (size == 2 && strncmp(part, "..", size) == 0)) {
            return false;
        }
        part += size;
        if (*part == '\0') {
            return true;
        }
    }
}

static bool decode_file(char *text, hr_pending_file *out) {
    out->path = strsep(&text, " ");
    out->ticket = text;
    return text != NULL && stays_inside(out->path);
}

static bool decode_path(char *text, const char **out) {
    hr_name_unescape(text);
    *out = text;
    return stays_inside(text);
}

hr_status hr_record_decode(hr_bytes text, hr_arena *arena, hr_record *out, hr_error *err) {
    if (!is_whole(text)) {
        return hr_fail(err, HR_CORRUPT, "the record of a commit is damaged");
    }
    char *rest = hr_arena_copy_text(arena, text.data, text.size - RECORD_END_CHARS - 1, err);
    if (rest == NULL) {
        return HR_NO_MEMORY;
    }
    hr_entry *entries = HR_NEW(arena, hr_entry, count_lines(rest, "\ninput "), err);
    hr_pending_file *files = HR_NEW(arena, hr_pending_file, count_lines(rest, "\nfile "), err);
    const char **retired = HR_NEW(arena, const char *, count_lines(rest, "\nretire "), err);
    const char **marks = HR_NEW(arena, const char *, count_lines(rest, "\nmark "), err);
    hr_run *fenced = HR_NEW(arena, hr_run, count_lines(rest, "\nfence "), err);
    if (entries == NULL || files == NULL || retired == NULL || marks == NULL || fenced == NULL) {
        return HR_NO_MEMORY;
    }
    *out = (hr_record){
        .entries = entries, .files = files, .retired = retired, .marks = marks, .fenced = fenced};
    strsep(&rest, "\n");
    bool is_valid = true;
    // A line of another kind is a later release's. If it matters, the ledger's version says so.
    while (rest != NULL && is_valid) {
        char *value = strsep(&rest, "\n");
        const char *word = strsep(&value, " ");
        if (value == NULL) {
            is_valid = false;
        } else if (strcmp(word, "input") == 0) {
            is_valid = hr_entry_decode(value, &entries[out->entry_count++]);
        } else if (strcmp(word, "file") == 0) {
            is_valid = decode_file(value, &files[out->file_count++]);
        } else if (strcmp(word, "retire") == 0) {
            is_valid = decode_path(value, &retired[out->retired_count++]);
        } else if (strcmp(word, "mark") == 0) {
            is_valid = decode_path(value, &marks[out->mark_count++]);
        } else if (strcmp(word, "fence") == 0) {
            is_valid = hr_run_parse(value, &fenced[out->fenced_count++]);
        } else if (strcmp(word, "run") == 0) {
            is_valid = hr_run_parse(value, &out->run);
        }
    }
    return is_valid && out->run.text[0] != '\0'
               ? HR_OK
               : hr_fail(err, HR_CORRUPT, "the record of a commit has a line that makes no sense");
}
