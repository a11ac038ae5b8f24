#include "exec/match/rows.h"

hr_status hr_term_values(hr_match_rows *rows, const hr_match_term *term, const uint32_t *inputs,
                         const int64_t *targets, uint32_t count, hr_builder *builder,
                         hr_arena *arena, hr_vector *out, hr_error *err) {
    if (term->kind == HR_TERM_VALUE) {
        return hr_fetch(&rows->reader, inputs[term->first_input], term->type, targets, count,
                        builder, arena, out, err);
    }
    *out = (hr_vector){.storage = HR_STORAGE_I64, .length = count, .data = targets};
    if (term->kind == HR_TERM_COUNT) {
        return HR_OK;
    }
    uint8_t *validity = HR_NEW(arena, uint8_t, hr_bits_size(count), err);
    if (validity == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        validity[i / 8] |= (uint8_t)((targets[i] >= 0) << (i % 8));
    }
    out->validity = validity;
    if (term->kind == HR_TERM_MATCH_NUMBER) {
        return HR_OK;
    }
    hr_bytes *names = hr_arena_alloc(arena, count * sizeof *names, err);
    if (names == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < count; i++) {
        names[i] =
            targets[i] >= 0 ? rows->recognition->variables[targets[i]].name : (hr_bytes){"", 0};
    }
    out->storage = HR_STORAGE_BYTES;
    out->data = names;
    return HR_OK;
}

hr_status hr_term_builders_open(const hr_recognition *recognition, hr_arena *arena,
                                hr_builder ***out, hr_error *err) {
    *out = HR_NEW(arena, hr_builder *, recognition->term_count, err);
    if (*out == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < recognition->term_count; i++) {
        if (recognition->terms[i].kind == HR_TERM_VALUE) {
            HR_TRY(hr_builder_open_in(arena, recognition->terms[i].type, &(*out)[i], err));
        }
    }
    return HR_OK;
}
