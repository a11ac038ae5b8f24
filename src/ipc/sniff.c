#include "ipc/sniff.h"

#include <stdio.h>

#include "ipc/flat_reader.h"
#include "ipc/format.h"

#define SIGNATURE(text)                                                                            \
    { text, sizeof(text) - 1 }
#define CONVERT(reader)                                                                            \
    "convert it, for example with pyarrow: feather.write_feather(" reader "(OLD), NEW)"
#define INGEST(reader) "make a table of it with `headrace ingest FILE -o DIR`, or " CONVERT(reader)
#define OR_INGEST "; `headrace ingest` reads compressed CSV and JSON Lines as they are"
#define UNPACK(tool)                                                                               \
    "unpack it with `" tool                                                                        \
    "` first; compression inside an Arrow file (LZ4, ZSTD) needs no such step"

static const struct {
    hr_bytes signature;
    const char *what;
    const char *remedy;
} foreign_formats[] = {
    {SIGNATURE("FEA1"), "a Feather v1 file", CONVERT("feather.read_table")},
    {SIGNATURE("PAR1"), "a Parquet file", "ingest adds only to a folder of Arrow files"},
    {SIGNATURE("Obj\x01"), "an Avro file", "convert it to Arrow IPC first"},
    {SIGNATURE("SQLite format 3"), "an SQLite database", "export its table as Arrow IPC first"},
    {SIGNATURE("\x1F\x8B\x08"), "compressed with gzip", UNPACK("gzip -d") OR_INGEST},
    {SIGNATURE("\x28\xB5\x2F\xFD"), "compressed with zstd", UNPACK("zstd -d") OR_INGEST},
    {SIGNATURE("\x04\x22\x4D\x18"), "compressed with lz4", UNPACK("lz4 -d")},
    {SIGNATURE("\xFD\x37\x7A\x58\x5A"), "compressed with xz", UNPACK("xz -d")},
    {SIGNATURE("BZh"), "compressed with bzip2", UNPACK("bzip2 -d")},
    {SIGNATURE("PK\x03\x04"), "a zip archive", UNPACK("unzip")},
    {SIGNATURE("version https://git-lfs"), "a Git LFS pointer",
     "fetch the data with `git lfs pull`"},
};

static bool is_text(hr_bytes head) {
    for (size_t i = 0; i < head.size; i++) {
        const uint8_t byte = (uint8_t)head.data[i];
        if (byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r') {
            return false;
        }
    }
    return true;
}

// Before Arrow 0.15 a stream began with the bare size of its schema, padded so that the two
// together fill whole words.
static bool is_old_stream(hr_bytes head, uint64_t file_bytes) {
    if (head.size < 2 * sizeof(uint32_t)) {
        return false;
    }
    const uint64_t size = hr_load_u32(head.data);
    const uint32_t root = hr_load_u32(head.data + sizeof(uint32_t));
    return size % sizeof(uint32_t) == 0 && size + sizeof(uint32_t) <= file_bytes && root > 0 &&
           root < size;
}

static hr_status refuse(const char *what, const char *remedy, hr_error *err) {
    return hr_fail(err, HR_UNSUPPORTED, "this is %s, not an Arrow IPC file; %s", what, remedy);
}

static hr_status refuse_text(hr_bytes head, hr_error *err) {
    size_t first = 0;
    while (first + 1 < head.size && (uint8_t)head.data[first] <= ' ') {
        first++;
    }
    if (head.data[first] == '{' || head.data[first] == '[') {
        return refuse("JSON text", INGEST("json.read_json"), err);
    }
    return refuse("CSV or other text", INGEST("csv.read_csv"), err);
}

hr_status hr_ipc_sniff(hr_bytes head, uint64_t file_bytes, hr_ipc_container *out, hr_error *err) {
    if (head.size == 0) {
        return hr_fail(err, HR_CORRUPT,
                       "the file is empty; even an Arrow file with no rows holds a schema, so its "
                       "writer failed or has not finished");
    }
    // A file too short for a whole signature counts as a truncated one.
    const hr_bytes magic = {HR_IPC_MAGIC, HR_MIN(head.size, HR_IPC_MAGIC_BYTES)};
    const hr_bytes continuation = {"\xFF\xFF\xFF\xFF", HR_MIN(head.size, sizeof(uint32_t))};
    *out = hr_bytes_start_with(head, magic) ? HR_IPC_FILE : HR_IPC_STREAM;
    if (*out == HR_IPC_FILE || hr_bytes_start_with(head, continuation)) {
        return HR_OK;
    }
    for (size_t i = 0; i < HR_COUNT_OF(foreign_formats); i++) {
        if (hr_bytes_start_with(head, foreign_formats[i].signature)) {
            return refuse(foreign_formats[i].what, foreign_formats[i].remedy, err);
        }
    }
    if (is_text(head)) {
        return refuse_text(head, err);
    }
    if (hr_bytes_start_with(head, (hr_bytes)SIGNATURE("ORC"))) {
        return refuse("an ORC file", CONVERT("orc.read_table"), err);
    }
    if (is_old_stream(head, file_bytes)) {
        return HR_OK;
    }
    char start[3 * HR_IPC_HEAD_BYTES + 1] = "";
    for (size_t i = 0; i < HR_MIN(head.size, HR_IPC_HEAD_BYTES); i++) {
        snprintf(start + 3 * i, sizeof start - 3 * i, " %02x", (uint8_t)head.data[i]);
    }
    return hr_fail(err, HR_CORRUPT,
                   "this is not an Arrow IPC file or stream, or its start is damaged: it begins "
                   "with the bytes%s",
                   start);
}
