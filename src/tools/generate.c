// generate.c: sample events of a video player. Sessions of about 40 events lie together, each in
// time order.
//
// A file is one record batch, which may be far larger than memory, so it is written a column at a
// time. Every random number is a hash of what it is for and of its row or session, which lets each
// column see the same sessions and events without any of them being stored.
#include "tools/generate.h"

#include <math.h>
#include <string.h>

#include "arrow/writer.h"
#include "text/calendar.h"

#define MEMORY_BYTES (32 * HR_MIB)
#define PIECE_BYTES (256 * HR_KIB)
#define SESSION_ROWS_MEAN 40
#define SESSION_ROWS_MAX 2048
#define COUNTRY_COUNT 200
#define MICROSECONDS_PER_DAY (HR_SECONDS_PER_DAY * 1000000)
#define ORDINAL_OF_1970 719163 // Session ids count days from the year 1.
#define PARTS_MAX 1000

// For the cookbook to find: on one day, stalls on one CDN in one country are much longer.
#define INCIDENT_DAY 20699 // 2026-09-03.
#define INCIDENT_CDN 2
#define INCIDENT_COUNTRY 0
#define INCIDENT_FACTOR 5

typedef enum { START, PLAY, HEARTBEAT, BUFFER, SEEK, PAUSE, ERROR, END, EVENT_COUNT } event;

// The columns, and then the other uses of random numbers.
typedef enum {
    TS,
    SESSION_ID,
    USER_ID,
    CUSTOMER_ID,
    EVENT,
    CDN,
    COUNTRY,
    DEVICE_ID,
    ASSET_ID,
    BITRATE_KBPS,
    BUFFER_MS,
    PLAY_MS,
    BYTES,
    THROUGHPUT_MBPS,
    ERROR_CODE,
    COLUMN_COUNT,
    SESSION_LENGTH = COLUMN_COUNT,
    SESSION_OPENING,
    PURPOSE_COUNT,
} purpose;

static const struct {
    const char *name;
    hr_type_kind kind; // Of the codes, for a column of labels.
} columns[COLUMN_COUNT] = {
    [TS] = {"ts", HR_TYPE_TIMESTAMP},
    [SESSION_ID] = {"session_id", HR_TYPE_INT64},
    [USER_ID] = {"user_id", HR_TYPE_INT64},
    [CUSTOMER_ID] = {"customer_id", HR_TYPE_INT32},
    [EVENT] = {"event", HR_TYPE_INT8},
    [CDN] = {"cdn", HR_TYPE_INT8},
    [COUNTRY] = {"country", HR_TYPE_INT16},
    [DEVICE_ID] = {"device_id", HR_TYPE_INT32},
    [ASSET_ID] = {"asset_id", HR_TYPE_INT32},
    [BITRATE_KBPS] = {"bitrate_kbps", HR_TYPE_INT32},
    [BUFFER_MS] = {"buffer_ms", HR_TYPE_INT32},
    [PLAY_MS] = {"play_ms", HR_TYPE_INT32},
    [BYTES] = {"bytes", HR_TYPE_INT64},
    [THROUGHPUT_MBPS] = {"throughput_mbps", HR_TYPE_FLOAT64},
    [ERROR_CODE] = {"error_code", HR_TYPE_INT16},
};

static const char *const event_names[EVENT_COUNT] = {"start", "play",  "heartbeat", "buffer",
                                                     "seek",  "pause", "error",     "end"};
static const char *const cdn_names[] = {"cdn-a", "cdn-b", "cdn-c", "cdn-d", "cdn-e", "cdn-f"};

typedef struct {
    uint64_t row_count;
    int32_t day;
    uint32_t part;
    uint64_t seeds[PURPOSE_COUNT];
    hr_field label_field;
    hr_type types[COLUMN_COUNT];
    hr_field fields[COLUMN_COUNT];
    hr_ipc_writer *writer;
    hr_buffer piece; // Of the buffer being written.
} generator;

typedef struct {
    uint64_t number;
    uint64_t first_row;
    uint32_t row_count; // 0 after the last session.
} session;

// SplitMix64: the `index`th number of the sequence that `seed` starts.
static uint64_t random_at(uint64_t seed, uint64_t index) {
    uint64_t bits = seed + (index + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

// From `low` up to, but not including, `high`.
static int64_t uniform(uint64_t bits, int64_t low, int64_t high) {
    return low + (int64_t)(((hr_u128)bits * (uint64_t)(high - low)) >> 64);
}

// At least 0 and below 1.
static double fraction(uint64_t bits) {
    return (double)(bits >> 11) * 0x1p-53;
}

// Below `limit`, and mostly small: half are in the first eighth.
static int64_t skewed(uint64_t bits, int64_t limit) {
    const double share = fraction(bits);
    return (int64_t)(share * share * share * (double)limit);
}

static double exponential(uint64_t bits, double mean) {
    return fabs(log(1 - fraction(bits))) * mean;
}

static session session_at(const generator *source, uint64_t number, uint64_t first_row) {
    // Geometric: as if each row had the same chance of being the last.
    const double mean = -1 / log(1 - 1.0 / SESSION_ROWS_MEAN);
    const uint64_t wanted =
        1 + (uint64_t)exponential(random_at(source->seeds[SESSION_LENGTH], number), mean);
    const uint64_t room = HR_MIN(SESSION_ROWS_MAX, source->row_count - first_row);
    return (session){number, first_row, (uint32_t)HR_MIN(wanted, room)};
}

static session first_session(const generator *source) {
    return session_at(source, 0, 0);
}

static session next_session(const generator *source, session last) {
    return session_at(source, last.number + 1, last.first_row + last.row_count);
}

static event event_at(const generator *source, session run, uint32_t position) {
    if (position == 0 || position + 1 == run.row_count) {
        return position == 0 ? START : END;
    }
    const int64_t percent =
        uniform(random_at(source->seeds[EVENT], run.first_row + position), 0, 100);
    return (event)(PLAY + (percent >= 20) + (percent >= 75) + (percent >= 87) + (percent >= 93) +
                   (percent >= 99));
}

// Gives the value of a column that is the same throughout a session; false for other columns.
static bool session_value(const generator *source, purpose column, session run, int64_t *out) {
    const uint64_t bits = random_at(source->seeds[column], run.number);
    switch (column) {
    case SESSION_ID: {
        const int64_t file = ((int64_t)source->day + ORDINAL_OF_1970) * PARTS_MAX + source->part;
        *out = (int64_t)(((uint64_t)file << 32) + run.number);
        return true;
    }
    case USER_ID:
        *out = uniform(bits, 0, 5000000);
        return true;
    case CUSTOMER_ID:
        *out = skewed(bits, 500);
        return true;
    case COUNTRY:
        *out = skewed(bits, COUNTRY_COUNT);
        return true;
    case DEVICE_ID:
        *out = skewed(bits, 2000);
        return true;
    case ASSET_ID:
        *out = skewed(bits, 200000);
        return true;
    default:
        return false;
    }
}

static int64_t cdn_at(const generator *source, uint64_t row) {
    return uniform(random_at(source->seeds[CDN], row), 0, HR_COUNT_OF(cdn_names));
}

static bool is_in_incident(const generator *source, session run, uint32_t position) {
    int64_t country = 0;
    return source->day == INCIDENT_DAY &&
           cdn_at(source, run.first_row + position) == INCIDENT_CDN &&
           session_value(source, COUNTRY, run, &country) && country == INCIDENT_COUNTRY;
}

// A double is given as its bits. `previous` is the value of the row before, in the same session.
static int64_t row_value(const generator *source, purpose column, session run, uint32_t position,
                         int64_t previous) {
    const uint64_t bits = random_at(source->seeds[column], run.first_row + position);
    switch (column) {
    case TS:
        if (position > 0) {
            return previous + uniform(bits, 1000, 20000000);
        }
        return source->day * MICROSECONDS_PER_DAY +
               uniform(random_at(source->seeds[SESSION_OPENING], run.number), 0,
                       MICROSECONDS_PER_DAY * 9 / 10);
    case EVENT:
        return event_at(source, run, position);
    case CDN:
        return cdn_at(source, run.first_row + position);
    case BITRATE_KBPS:
        return uniform(bits, 300, 16000);
    case BUFFER_MS:
        return uniform(bits, 50, 8000) * (event_at(source, run, position) == BUFFER) *
               (is_in_incident(source, run, position) ? INCIDENT_FACTOR : 1);
    case PLAY_MS:
        return uniform(bits, 0, 20000);
    case BYTES:
        return uniform(bits, 0, 40000000);
    case THROUGHPUT_MBPS: {
        const double mbps = exponential(bits, 35);
        int64_t value;
        memcpy(&value, &mbps, sizeof value);
        return value;
    }
    case ERROR_CODE:
        return uniform(bits, 400, 600) * (event_at(source, run, position) == ERROR);
    default:
        HR_UNREACHABLE();
    }
}

static size_t value_bytes(purpose column) {
    return hr_storage_bytes(hr_type_storage(hr_type_of(columns[column].kind)));
}

// Sends the piece on if it is large, or if it ends its buffer.
static hr_status send_piece(generator *source, bool is_last, hr_error *err) {
    hr_buffer *piece = &source->piece;
    HR_TRY(hr_buffer_check(piece, err));
    if (piece->size >= PIECE_BYTES || (is_last && piece->size > 0)) {
        HR_TRY(hr_ipc_write_bytes(source->writer, piece->data, piece->size, err));
        piece->size = 0;
    }
    return is_last ? hr_ipc_end_buffer(source->writer, err) : HR_OK;
}

static hr_status write_values(generator *source, purpose column, hr_error *err) {
    const size_t size = value_bytes(column);
    for (session run = first_session(source); run.row_count > 0; run = next_session(source, run)) {
        void *values = hr_buffer_extend(&source->piece, run.row_count * size);
        HR_TRY(hr_buffer_check(&source->piece, err));
        int64_t value = 0;
        const bool is_constant = session_value(source, column, run, &value);
        for (uint32_t i = 0; i < run.row_count; i++) {
            value = is_constant ? value : row_value(source, column, run, i, value);
            hr_arrow_store(values, i, size, value);
        }
        HR_TRY(send_piece(source, false, err));
    }
    return send_piece(source, true, err);
}

static uint64_t count_errors(const generator *source) {
    uint64_t count = 0;
    for (session run = first_session(source); run.row_count > 0; run = next_session(source, run)) {
        for (uint32_t i = 0; i < run.row_count; i++) {
            count += event_at(source, run, i) == ERROR;
        }
    }
    return count;
}

// Only an error has an error code.
static hr_status write_error_validity(generator *source, hr_error *err) {
    uint32_t bits = 0;
    for (session run = first_session(source); run.row_count > 0; run = next_session(source, run)) {
        for (uint32_t i = 0; i < run.row_count; i++) {
            const uint64_t row = run.first_row + i;
            bits |= (uint32_t)(event_at(source, run, i) == ERROR) << (row % 8);
            if (row % 8 == 7 || row + 1 == source->row_count) {
                hr_buffer_append_byte(&source->piece, (char)bits);
                bits = 0;
            }
        }
        HR_TRY(send_piece(source, false, err));
    }
    return send_piece(source, true, err);
}

static hr_status write_batch(generator *source, hr_error *err) {
    const uint64_t rows = source->row_count;
    for (purpose column = 0; column < COLUMN_COUNT; column++) {
        const bool has_nulls = column == ERROR_CODE;
        hr_ipc_declare_array(source->writer, (int64_t)rows,
                             has_nulls ? (int64_t)(rows - count_errors(source)) : 0);
        hr_ipc_declare_buffer(source->writer, has_nulls ? hr_bits_size(rows) : 0);
        hr_ipc_declare_buffer(source->writer, rows * value_bytes(column));
    }
    HR_TRY(hr_ipc_start_batch(source->writer, (int64_t)rows, err));
    for (purpose column = 0; column < COLUMN_COUNT; column++) {
        if (column == ERROR_CODE) {
            HR_TRY(write_error_validity(source, err));
        }
        HR_TRY(write_values(source, column, err));
    }
    return HR_OK;
}

static hr_status write_labels(generator *source, int64_t id, const char *const *names,
                              uint32_t count, hr_error *err) {
    hr_bytes labels[COUNTRY_COUNT];
    for (uint32_t i = 0; i < count; i++) {
        labels[i] = hr_bytes_of(names[i]);
    }
    const hr_vector vector = {.storage = HR_STORAGE_BYTES, .length = count, .data = labels};
    hr_arrow_context context = {.arena = hr_arena_make(source->piece.memory),
                                .room_bytes = SIZE_MAX};
    hr_arrow_array array;
    hr_status status = hr_arrow_array_init(&array, &source->label_field, &context, err);
    if (status == HR_OK) {
        status = hr_arrow_array_append(&array, &vector, hr_rows_all(count), 0, count, err);
    }
    if (status == HR_OK) {
        status = hr_ipc_write_dictionary(source->writer, id, &array, err);
    }
    hr_arena_release(&context.arena);
    return status;
}

static hr_status write_file(generator *source, hr_error *err) {
    char letters[COUNTRY_COUNT][3] = {0};
    const char *countries[COUNTRY_COUNT];
    for (uint32_t i = 0; i < COUNTRY_COUNT; i++) {
        letters[i][0] = (char)('A' + i / 20);
        letters[i][1] = (char)('A' + i % 20);
        countries[i] = letters[i];
    }
    HR_TRY(write_labels(source, 0, event_names, EVENT_COUNT, err));
    HR_TRY(write_labels(source, 1, cdn_names, HR_COUNT_OF(cdn_names), err));
    HR_TRY(write_labels(source, 2, countries, COUNTRY_COUNT, err));
    HR_TRY(write_batch(source, err));
    return hr_ipc_writer_finish(source->writer, err);
}

static void describe_columns(generator *source) {
    source->label_field =
        (hr_field){.name = "", .type = hr_type_of(HR_TYPE_STRING), .nullable = true};
    for (purpose column = 0; column < COLUMN_COUNT; column++) {
        hr_type *type = &source->types[column];
        *type = *hr_type_of(columns[column].kind);
        if (column == TS) {
            type->timezone = "UTC";
        } else if (column == EVENT || column == CDN || column == COUNTRY) {
            *type = (hr_type){.kind = HR_TYPE_DICTIONARY,
                              .index_kind = columns[column].kind,
                              .fields = &source->label_field,
                              .field_count = 1};
        }
        source->fields[column] =
            (hr_field){.name = columns[column].name, .type = type, .nullable = true};
    }
}

hr_status hr_generate_events(uint64_t rows, int32_t day, uint32_t part, hr_write_function *write,
                             void *context, hr_error *err) {
    // Within these limits, session ids are distinct and positive.
    if (rows > UINT32_MAX || part >= PARTS_MAX || day < 0 ||
        day >= INT32_MAX / PARTS_MAX - ORDINAL_OF_1970) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "sample events have at most %u rows a file and %d files a day, from 1970 to "
                       "the year 5879",
                       UINT32_MAX, PARTS_MAX);
    }
    hr_memory *memory;
    HR_TRY(hr_memory_open(MEMORY_BYTES, &memory, err));
    generator source = {
        .row_count = rows, .day = day, .part = part, .piece = hr_buffer_make(memory)};
    for (purpose use = 0; use < PURPOSE_COUNT; use++) {
        source.seeds[use] = random_at(random_at((uint64_t)day << 32, part), use);
    }
    describe_columns(&source);
    const hr_schema schema = {.fields = source.fields, .field_count = COLUMN_COUNT};
    const hr_ipc_writer_options options = {
        .is_file = true, .schema = &schema, .memory = memory, .write = write, .context = context};
    hr_status status = hr_ipc_writer_open(&options, &source.writer, err);
    if (status == HR_OK) {
        status = write_file(&source, err);
    }
    hr_ipc_writer_close(source.writer);
    hr_buffer_release(&source.piece);
    hr_memory_close(memory);
    return status;
}
