// format.h: a table's ledger, as names and text. docs/internals/ledger.md describes it.
//
// What lasts is held in the names of empty files, the only kind that Polars passes over when it
// scans a folder.
#pragma once

#include <limits.h>
#include <time.h>

#include "memory/arena.h"
#include "memory/buffer.h"

#define HR_LEDGER_VERSION 2
#define HR_LEDGER_FOLDER "_headrace"
#define HR_LEDGER_VERSIONS HR_LEDGER_FOLDER "/version"
#define HR_LEDGER_COMMITS HR_LEDGER_FOLDER "/commits"
#define HR_LEDGER_VERDICTS HR_LEDGER_FOLDER "/verdicts"
#define HR_LEDGER_KNOWN HR_LEDGER_FOLDER "/known"
#define HR_LEDGER_INPUTS HR_LEDGER_FOLDER "/inputs" // The entries that version 1 made.
#define HR_LEDGER_RETIRED HR_LEDGER_FOLDER "/retired"
#define HR_LEDGER_BATCHES HR_LEDGER_FOLDER "/batches"
#define HR_LEDGER_STAGED HR_LEDGER_FOLDER "/staged"

#define HR_LEDGER_LOCKS HR_LEDGER_VERSIONS "/1" // Locks on its bytes show who is alive.

#define HR_RECORD_BYTES_MAX (256 * HR_MIB)
#define HR_DATA_FILE_START "part-" // Its run follows.
#define HR_RUN_CHARS 31
#define HR_LEDGER_HEX_DIGITS "0123456789abcdef" // A name in upper case is none of ours.

// Names one attempt to add to a table, by its start in UTC and a random number:
// 20260301-123000-000042-9f86d081. So runs sort by age, and with them their files.
typedef struct {
    char text[HR_RUN_CHARS + 1];
} hr_run;

hr_run hr_run_make(struct timespec time, uint32_t noise);
// Whether `text` starts with a run.
bool hr_run_parse(const char *text, hr_run *out);
// Whether the last part of `path` is the name of a data file that some run wrote.
bool hr_run_of_file(const char *path, hr_run *out);
bool hr_run_equal(const hr_run *a, const hr_run *b);
// As "2026-03-01 12:30:00 UTC".
typedef struct {
    char text[24];
} hr_run_time_text;
hr_run_time_text hr_run_time(const hr_run *run);

// XXH3's 128 bits.
typedef struct {
    uint64_t high;
    uint64_t low;
} hr_digest;

static inline bool hr_digest_equal(hr_digest a, hr_digest b) {
    return a.high == b.high && a.low == b.low;
}

typedef enum {
    HR_ENTRY_INPUT,   // A file; or rows that are known only by a run id, or not at all.
    HR_ENTRY_PIPE,    // A pipe with a run id, whose hash is in `head` and `stamp`.
    HR_ENTRY_OPENING, // These two are of some lines of a file: see ingest/commit/likeness.h.
    HR_ENTRY_CLOSING,
} hr_entry_kind;

// A fact about an input that was taken in.
typedef struct {
    hr_entry_kind kind;
    hr_run run;
    uint32_t index;      // Among the run's inputs.
    uint32_t settings;   // A hash of the options that say how text is read.
    uint64_t size_bytes; // 0 for an input that is not a file.
    hr_digest digest;    // Of its bytes, or of the run id; or zero.
    uint64_t head;       // A hash of its start: see fingerprint.h.
    uint64_t stamp;      // A hash of its inode and times, or 0.
    uint64_t batch;      // Or 0: see ledger.h.
    uint64_t rows;       // These two are of all its bytes, even if it had grown.
    uint64_t rejected_rows;
    uint32_t folders;     // A hash of the key=value folders that gave it columns, or 0.
    uint32_t file_count;  // Of its commit, if that held nothing else; or HR_SHARED_FILES.
    uint64_t passed_rows; // Those of its rows that earlier commits hold.
    char name[64];        // For messages only.
} hr_entry;

#define HR_SHARED_FILES UINT32_MAX

typedef struct {
    char text[NAME_MAX + 1];
} hr_file_name;

// Keeps as much of the last part of `path` as fits a file's name.
void hr_entry_set_name(hr_entry *entry, const char *path);
hr_file_name hr_entry_encode(const hr_entry *entry);
// Also those of version 1.
bool hr_entry_decode(const char *name, hr_entry *out);

hr_file_name hr_commit_name(uint64_t number);
// The number that `name` starts with, or 0.
uint64_t hr_commit_number(const char *name);

typedef enum {
    HR_VERDICT_ADDED,
    HR_VERDICT_REPLACED, // It retires files too.
    HR_VERDICT_VOID,     // It was given up, and changes nothing.
} hr_verdict_kind;

// Says that a commit is decided.
typedef struct {
    uint64_t number;
    hr_run run;
    hr_verdict_kind kind;
} hr_verdict;

hr_file_name hr_verdict_encode(const hr_verdict *verdict);
bool hr_verdict_decode(const char *name, hr_verdict *out);

// A data file that is durable, but not yet in view.
typedef struct {
    const char *path;   // Within the table. It has no spaces.
    const char *ticket; // One line that tells the destination where the bytes are.
} hr_pending_file;

// All that anyone needs in order to carry out a commit.
typedef struct {
    hr_run run;
    const hr_entry *entries;
    size_t entry_count;
    const hr_pending_file *files;
    size_t file_count;
    const char *const *retired; // Paths within the table.
    size_t retired_count;
    const char *const *marks; // Empty files to make, by their paths within the ledger.
    size_t mark_count;
    const hr_run *fenced; // Other runs, which may no longer commit.
    size_t fenced_count;
} hr_record;

void hr_record_encode(const hr_record *record, hr_buffer *out);
// Reads both versions. *out lives in `arena`. Fails with HR_CORRUPT, and leaves it to the caller to
// say where.
HR_MUST_USE hr_status hr_record_decode(hr_bytes text, hr_arena *arena, hr_record *out,
                                       hr_error *err);

// Writes all but letters, digits and "._-" as %XX. `out` has room for three times `text`, and a
// NUL.
void hr_name_escape(const char *text, char *out);
// In place.
void hr_name_unescape(char *text);
