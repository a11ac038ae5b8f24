#include "vector/encode.h"

#include "base/checkpoint.h"
#include "task/workers.h"
#include "vector/string_table.h"

#define ROWS_MIN 1024
#define ROWS_FOR_AN_ENTRY 16
#define ENTRIES_MAX 4096
#define BLOCK_ROWS 4096 // What a worker looks up at a time.
#define ROUND_BLOCKS_MIN 16
#define ROUND_BLOCKS_MAX 1024

typedef struct {
    hr_encode_limits limits;
    hr_workers *workers; // Or NULL.
    bool is_past_limits;
    size_t work; // Since the last checkpoint.
    hr_string_table table;
    hr_buffer entries; // hr_bytes, by code.
} encoder;

// For a string that is long or new.
static __attribute__((noinline)) hr_status find_or_add(encoder *self, hr_bytes text, uint16_t *code,
                                                       hr_error *err) {
    const hr_string_key key = hr_string_key_of(text);
    const uint32_t found = hr_string_table_find(&self->table, key);
    *code = (uint16_t)HR_MIN(found, self->table.count);
    self->work += text.size;
    if (found == HR_CODE_ABSENT) {
        self->is_past_limits = self->table.count == self->limits.entry_count_max ||
                               (text.size > HR_STRING_KEY_BYTES && !self->limits.takes_long);
        hr_buffer_append(&self->entries, &text, sizeof text);
        HR_TRY(hr_string_table_add(&self->table, key, err));
    }
    return HR_OK;
}

// Returns the first row from `row` whose string is long or new, or else `end`.
static HR_ALWAYS_INLINE size_t find_short(const hr_string_table *table, const hr_bytes *texts,
                                          const uint8_t *validity, size_t row, size_t end,
                                          uint16_t *restrict codes) {
    for (; row < end; row++) {
        uint32_t code = 0;
        if ((validity == NULL || hr_bit_get(validity, row)) &&
            HR_UNLIKELY(texts[row].size > HR_STRING_KEY_BYTES ||
                        (code = hr_string_table_find(table, hr_string_key_of(texts[row]))) ==
                            HR_CODE_ABSENT)) {
            break;
        }
        codes[row] = (uint16_t)code;
    }
    return row;
}

static hr_status find_codes(encoder *self, const hr_vector *piece, size_t first_row, size_t end_row,
                            uint16_t *codes, hr_error *err) {
    const hr_bytes *texts = piece->data;
    for (size_t row = first_row; row < end_row && !self->is_past_limits;) {
        const size_t end = HR_MIN(end_row, row + HR_CHECKPOINT_WORK);
        self->work = end - row;
        while (row < end && !self->is_past_limits && self->work < 2 * HR_CHECKPOINT_WORK) {
            row = piece->validity != NULL
                      ? find_short(&self->table, texts, piece->validity, row, end, codes)
                      : find_short(&self->table, texts, NULL, row, end, codes);
            if (row < end) {
                HR_TRY(find_or_add(self, texts[row], &codes[row], err));
                row++;
            }
        }
        HR_TRY(hr_checkpoint(self->work, err));
    }
    return HR_OK;
}

// Some blocks of a piece's rows, which workers look up while the table does not change.
typedef struct {
    const hr_string_table *table;
    const hr_vector *piece;
    uint16_t *codes;
    size_t first_row;
    uint16_t found_counts[ROUND_BLOCKS_MAX];
} lookup_round;

static size_t block_start(const lookup_round *round, size_t block) {
    return HR_MIN(round->first_row + block * BLOCK_ROWS, round->piece->length);
}

// Stops at the first string that is new, or once long ones have made it as slow as a visit may be.
static hr_status find_known(void *context, size_t block, hr_error *err) {
    (void)err;
    lookup_round *round = context;
    const hr_bytes *texts = round->piece->data;
    const size_t end = block_start(round, block + 1);
    size_t row = block_start(round, block);
    for (size_t work = 0; work < HR_MIB; row++) {
        row = find_short(round->table, texts, round->piece->validity, row, end, round->codes);
        const uint32_t code = row < end
                                  ? hr_string_table_find(round->table, hr_string_key_of(texts[row]))
                                  : HR_CODE_ABSENT;
        if (code == HR_CODE_ABSENT) {
            break;
        }
        round->codes[row] = (uint16_t)code;
        work += texts[row].size;
    }
    round->found_counts[block] = (uint16_t)(row - block_start(round, block));
    return HR_OK;
}

// Only this thread adds strings, as it finishes the blocks in which workers met a new one. There
// are no more of those than entries. Rounds grow, so that the first ones teach the table most
// strings.
static hr_status find_codes_together(encoder *self, const hr_vector *piece, uint16_t *codes,
                                     hr_error *err) {
    lookup_round round = {.table = &self->table, .piece = piece, .codes = codes};
    for (size_t count = ROUND_BLOCKS_MIN; round.first_row < piece->length && !self->is_past_limits;
         count = HR_MIN(2 * count, ROUND_BLOCKS_MAX)) {
        count = HR_MIN(count, hr_divide_up(piece->length - round.first_row, BLOCK_ROWS));
        HR_TRY(hr_workers_for_each(self->workers, count, find_known, &round, err));
        for (size_t i = 0; i < count; i++) {
            HR_TRY(find_codes(self, piece, block_start(&round, i) + round.found_counts[i],
                              block_start(&round, i + 1), codes, err));
        }
        HR_TRY(hr_checkpoint(count * BLOCK_ROWS, err));
        round.first_row = block_start(&round, count);
    }
    return HR_OK;
}

static hr_dictionary *make_dictionary(encoder *self, hr_arena *arena, hr_error *err) {
    hr_buffer_append(&self->entries, &(hr_bytes){"", 0}, sizeof(hr_bytes)); // If all rows are null.
    hr_dictionary *dictionary = hr_buffer_check(&self->entries, err) == HR_OK
                                    ? hr_dictionary_create(arena->memory, err)
                                    : NULL;
    if (dictionary == NULL) {
        return NULL;
    }
    const hr_vector entries = {.storage = HR_STORAGE_BYTES,
                               .length = HR_MAX(self->table.count, 1),
                               .data = self->entries.data};
    const bool is_made = hr_vector_copy(&entries, hr_rows_all(entries.length), &dictionary->arena,
                                        &dictionary->values, err) == HR_OK &&
                         hr_dictionary_hold(dictionary, arena, err) == HR_OK;
    hr_dictionary_release(dictionary);
    return is_made ? dictionary : NULL;
}

static bool make_piece(const hr_vector *plain, const uint16_t *restrict codes,
                       hr_dictionary *dictionary, hr_arena *arena, hr_vector *out, hr_error *err) {
    const size_t length = plain->length;
    const uint32_t code_bytes = dictionary->values.length <= UINT8_MAX + 1 ? 1 : 2;
    const size_t validity_bytes = plain->validity != NULL ? hr_bits_size(length) : 0;
    uint8_t *restrict data = hr_arena_alloc(arena, length * code_bytes + validity_bytes, err);
    if (data == NULL) {
        return false;
    }
    if (code_bytes == 1) {
        for (size_t row = 0; row < length; row++) {
            data[row] = (uint8_t)codes[row];
        }
    } else {
        memcpy(data, codes, length * sizeof *codes);
    }
    *out = (hr_vector){.storage = HR_STORAGE_BYTES,
                       .encoding = HR_DICTIONARY,
                       .length = plain->length,
                       .code_bytes = code_bytes,
                       .data = data,
                       .dictionary = dictionary};
    if (plain->validity != NULL) {
        out->validity = memcpy(data + length * code_bytes, plain->validity, validity_bytes);
    }
    return true;
}

static size_t count_rows(const hr_vector *pieces, uint32_t piece_count) {
    size_t row_count = 0;
    for (uint32_t i = 0; i < piece_count; i++) {
        row_count += pieces[i].length;
    }
    return row_count;
}

static hr_status encode(encoder *self, const hr_vector *pieces, uint32_t piece_count,
                        uint16_t *codes, hr_arena *arena, const hr_vector **out, hr_error *err) {
    HR_TRY(hr_string_table_reset(&self->table, HR_MIN(self->limits.entry_count_max, ENTRIES_MAX),
                                 err));
    for (size_t i = 0, row = 0; i < piece_count; row += pieces[i++].length) {
        HR_TRY(self->workers != NULL
                   ? find_codes_together(self, &pieces[i], codes + row, err)
                   : find_codes(self, &pieces[i], 0, pieces[i].length, codes + row, err));
    }
    if (self->is_past_limits) {
        return HR_OK;
    }
    hr_dictionary *dictionary = make_dictionary(self, arena, err);
    hr_vector *encoded = dictionary != NULL ? HR_NEW(arena, hr_vector, piece_count, err) : NULL;
    for (size_t i = 0, row = 0; encoded != NULL && i < piece_count; row += pieces[i++].length) {
        if (!make_piece(&pieces[i], codes + row, dictionary, arena, &encoded[i], err)) {
            return HR_NO_MEMORY;
        }
    }
    *out = encoded;
    return encoded != NULL ? HR_OK : err->status;
}

hr_status hr_encode_strings(const hr_vector *pieces, uint32_t piece_count, hr_encode_limits limits,
                            hr_workers *workers, hr_arena *arena, const hr_vector **out,
                            hr_error *err) {
    *out = NULL;
    const size_t codes_bytes = count_rows(pieces, piece_count) * sizeof(uint16_t);
    uint16_t *codes = hr_alloc(arena->memory, codes_bytes, err);
    if (codes == NULL) {
        return HR_NO_MEMORY;
    }
    encoder self = {.limits = limits,
                    .workers = workers,
                    .table = hr_string_table_make(arena->memory),
                    .entries = hr_buffer_make(arena->memory)};
    const hr_status status = encode(&self, pieces, piece_count, codes, arena, out, err);
    hr_string_table_release(&self.table);
    hr_buffer_release(&self.entries);
    hr_free(arena->memory, codes, codes_bytes);
    return status;
}

const hr_vector *hr_encode_texts(const hr_vector *pieces, uint32_t piece_count, bool takes_long,
                                 hr_arena *arena) {
    const size_t row_count = count_rows(pieces, piece_count);
    const hr_encode_limits limits = {(uint32_t)HR_MIN(row_count / ROWS_FOR_AN_ENTRY, ENTRIES_MAX),
                                     takes_long};
    const hr_vector *encoded;
    hr_error unheeded;
    return row_count >= ROWS_MIN && hr_encode_strings(pieces, piece_count, limits, NULL, arena,
                                                      &encoded, &unheeded) == HR_OK
               ? encoded
               : NULL;
}
