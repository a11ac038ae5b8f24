#include "format/arrow/headers.h"

#include <string.h>

#include "format/arrow/decode.h"
#include "format/arrow/deferred.h"

// Where sizes vary, one column may grow by more than the whole body does, as another shrinks.
#define SLACK_BYTES (2 * HR_KIB)

// What the body has gained or lost may lie before the column or after it, so both are covered.
static hr_ipc_range guess_column(const hr_batch_guess *guess, hr_ipc_range in_model) {
    const uint64_t size_bytes = guess->body.size_bytes;
    const uint64_t model_bytes = guess->model->body.size_bytes;
    const uint64_t slack = size_bytes == model_bytes ? 0 : SLACK_BYTES;
    const uint64_t before = slack + model_bytes - HR_MIN(size_bytes, model_bytes);
    const uint64_t after = slack + size_bytes - HR_MIN(size_bytes, model_bytes);
    const uint64_t low = in_model.offset - HR_MIN(before, in_model.offset);
    const uint64_t high = HR_MIN(in_model.offset + in_model.size_bytes + after, size_bytes);
    return in_model.size_bytes > 0 && low < high
               ? (hr_ipc_range){guess->body.offset + low, high - low}
               : (hr_ipc_range){0};
}

typedef struct {
    const hr_decoding *decoding;
    const uint8_t **headers; // For each batch of the group; NULL unless it is deferred.
    const uint8_t *guessed;  // Never read: the columns' own units find those bytes in the fetch.
    uint32_t next_batch;     // Within the group: the first whose header has not been copied.
} header_state;

static hr_status ask(hr_decoding *decoding, hr_ipc_range range, const uint8_t **data,
                     hr_error *err) {
    return range.size_bytes == 0 ? HR_OK
                                 : hr_decoding_request(decoding, range.offset, range.size_bytes,
                                                       HR_UNTIL_BUILT, data, err);
}

hr_status hr_arrow_ask_headers(hr_decoding *decoding, hr_error *err) {
    const hr_arrow_file *file = hr_arrow_file_of(decoding->file);
    const hr_row_group *group = &decoding->file->groups[decoding->unit.group];
    header_state *state = HR_NEW(decoding->scratch, header_state, 1, err);
    const uint8_t **headers = HR_NEW(decoding->scratch, const uint8_t *, group->batch_count, err);
    hr_ipc_range *in_model = HR_NEW(decoding->scratch, hr_ipc_range, decoding->expected_count, err);
    if (state == NULL || headers == NULL || in_model == NULL) {
        return HR_NO_MEMORY;
    }
    *state = (header_state){.decoding = decoding, .headers = headers};
    decoding->state = state;
    decoding->is_last_round = true;
    const hr_ipc_batch *model = NULL;
    for (uint32_t batch = 0; batch < group->batch_count; batch++) {
        const hr_batch_guess guess = hr_deferred_guess(file, group->first_batch + batch);
        HR_TRY(ask(decoding, guess.header, &headers[batch], err));
        for (size_t i = 0; i < decoding->expected_count; i++) {
            // The validity of the structs above is left to their own columns, or to a second read.
            if (model == NULL || guess.model != model) {
                in_model[i] =
                    hr_arrow_column_range(file, guess.model, decoding->expected_columns[i]);
            }
            HR_TRY(ask(decoding, guess_column(&guess, in_model[i]), &state->guessed, err));
        }
        model = guess.model;
    }
    return HR_OK;
}

// The ranges are headers of the group, in the order of its batches.
static hr_status copy_headers(void *context, const hr_file_range *ranges, size_t count,
                              hr_error *err) {
    header_state *state = context;
    const hr_file *common = state->decoding->file;
    const uint32_t first = common->groups[state->decoding->unit.group].first_batch;
    for (size_t i = 0; i < count; state->next_batch++) {
        const hr_ipc_range header =
            hr_deferred_guess(hr_arrow_file_of(common), first + state->next_batch).header;
        if (header.size_bytes > 0 && header.offset == ranges[i].offset) {
            memcpy(ranges[i++].into, state->headers[state->next_batch], header.size_bytes);
        }
    }
    // Mapped bytes follow their file; the others were checked as the fetch was settled.
    return state->decoding->is_mapped ? hr_io_file_check_unchanged(common->io, err) : HR_OK;
}

hr_status hr_arrow_build_headers(hr_decoding *decoding, hr_error *err) {
    const hr_row_group *group = &decoding->file->groups[decoding->unit.group];
    return hr_deferred_take_headers(hr_arrow_file_of(decoding->file), group->first_batch,
                                    group->batch_count, copy_headers, decoding->state, err);
}
