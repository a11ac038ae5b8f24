#include "format/arrow/file.h"

#include "format/arrow/decode.h"
#include "format/arrow/deferred.h"
#include "format/arrow/footer_statistics.h"
#include "format/arrow/footprint.h"
#include "format/arrow/open.h"
#include "format/arrow/sequential.h"
#include "format/arrow/units.h"
#include "ipc/sniff.h"

_Static_assert(HR_SNIFF_BYTES == HR_FORMAT_HEAD_BYTES, "the head is what is sniffed");

static const hr_file_dictionary *find_dictionary(const hr_arrow_file *file, int64_t id) {
    uint32_t low = 0;
    for (uint32_t high = file->dictionary_count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (file->dictionaries[middle].id < id) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    HR_ASSERT(low < file->dictionary_count && file->dictionaries[low].id == id);
    return &file->dictionaries[low];
}

hr_unit hr_arrow_dictionary_unit(const hr_arrow_file *file, int64_t id, const hr_ipc_batch *user) {
    const hr_file_dictionary *dictionary = find_dictionary(file, id);
    uint32_t begun_count = 0;
    for (uint32_t high = dictionary->run_count; begun_count < high;) {
        const uint32_t middle = begun_count + (high - begun_count) / 2;
        if (dictionary->run_offsets[middle] <= user->body.offset) {
            begun_count = middle + 1;
        } else {
            high = middle;
        }
    }
    // Dictionaries must precede the record batches that use them, but may come in any order among
    // themselves.
    const bool is_record_batch =
        (uintptr_t)user - (uintptr_t)file->batches < file->batch_count * sizeof *user;
    if (begun_count == 0 && !is_record_batch && dictionary->run_count > 0) {
        begun_count = 1;
    }
    return (hr_unit){.file_id = file->common.id,
                     .row_count = HR_WHOLE_GROUP,
                     .group = begun_count == 0 ? HR_NO_RUN : begun_count - 1,
                     .column = (uint32_t)(dictionary - file->dictionaries),
                     .kind = HR_UNIT_DICTIONARY};
}

static hr_status recognise(hr_bytes head, uint64_t file_bytes, hr_error *err) {
    hr_ipc_container container;
    return hr_ipc_sniff(head, file_bytes, &container, err);
}

static void summarise(const hr_file *common, hr_file_summary *summary) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    hr_name_set_add(&summary->variants, file->is_stream ? "stream" : "file");
    summary->batch_count += file->batch_count;
    for (uint32_t i = 0; i < file->batch_count; i++) {
        summary->least_rows = HR_MIN(summary->least_rows, file->batches[i].rows);
        summary->most_rows = HR_MAX(summary->most_rows, file->batches[i].rows);
        hr_name_set_add(&summary->codecs, hr_codec_name(file->batches[i].codec));
    }
}

static uint64_t field_bytes(const hr_ipc_batch *batches, uint32_t batch_count, hr_ipc_cursor start,
                            const hr_type *type) {
    const hr_ipc_cursor end = hr_ipc_skip_field(start, type);
    uint64_t size_bytes = 0;
    for (const hr_ipc_batch *batch = batches; batch < batches + batch_count; batch++) {
        const uint32_t end_buffer = hr_ipc_batch_locate(batch, end).buffer;
        for (uint32_t i = hr_ipc_batch_locate(batch, start).buffer; i < end_buffer; i++) {
            size_bytes += hr_ipc_batch_buffer(batch, i).size_bytes;
        }
    }
    return size_bytes;
}

static uint64_t dictionary_bytes(const hr_arrow_file *file, const hr_type *type) {
    uint64_t size_bytes = 0;
    if (type->kind == HR_TYPE_DICTIONARY) {
        const hr_file_dictionary *dictionary = find_dictionary(file, type->dictionary_id);
        size_bytes = field_bytes(dictionary->batches, dictionary->batch_count, (hr_ipc_cursor){0},
                                 dictionary->value_type);
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        size_bytes += dictionary_bytes(file, type->fields[i].type);
    }
    return size_bytes;
}

static uint64_t stored_bytes(const hr_file *common, uint32_t field) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    const hr_type *type = common->columns[field].type;
    return field_bytes(file->batches, file->batch_count, file->starts[field], type) +
           dictionary_bytes(file, type);
}

static hr_extent locate(const hr_file *common, uint32_t group, uint32_t batch, uint32_t column) {
    const hr_arrow_file *file = hr_arrow_file_of(common);
    const hr_batch_guess guess = hr_deferred_guess(file, common->groups[group].first_batch + batch);
    const hr_ipc_range range = hr_arrow_column_range(file, guess.model, column);
    return (hr_extent){.offset = guess.body.offset + range.offset, .size_bytes = range.size_bytes};
}

const hr_file_format hr_arrow_format = {
    .name = "Arrow IPC",
    .recognise = recognise,
    .open = hr_arrow_open,
    .find_unit = hr_arrow_find_unit,
    .ask = hr_arrow_ask,
    .build = hr_arrow_build,
    .summarise = summarise,
    .stored_bytes = stored_bytes,
    .prepare = hr_footprint_prepare,
    .bounds = hr_footer_statistics_find,
    .has_exact_bounds = true,
    .locate = locate,
    .list_dictionaries = hr_arrow_list_dictionaries,
    .count_group = hr_deferred_count_group,
    .read_headers = hr_deferred_read_all,
    .decode_next = hr_sequential_decode,
    .close_decoder = hr_sequential_close,
};
