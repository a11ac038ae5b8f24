// fuzz_segment.c: gives the reader of segments any bytes, and sound segments with a few bytes
// changed. It must refuse each, or else read it in every way without a fault.
#include <stdlib.h>

#include "kernel/kernel.h"
#include "segment/format.h"

#define EDIT_COUNT 4
#define ROWS_MAX 5000
#define ENTRY_COUNT 200

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// How an input begins. The rest is a segment, or what to make one from.
typedef struct {
    uint8_t storage;
    uint8_t is_coded : 1;
    uint8_t is_raw : 1;
    uint8_t goal : 1;
    uint8_t has_nulls : 1;
    uint8_t set : 2;
    uint8_t makes_cents : 1;
    uint8_t is_text : 1;
    uint16_t row_count;
    uint16_t first;
    uint16_t step;
    int64_t bounds[2];
    struct {
        uint16_t place;
        uint8_t flipped;
    } edits[EDIT_COUNT];
} recipe;

static void check_vector(const hr_vector *vector) {
    for (uint32_t row = 0; row < vector->length; row++) {
        if (vector->encoding == HR_DICTIONARY) {
            HR_ASSERT(hr_vector_code(vector, row) < ENTRY_COUNT);
        } else if (vector->storage == HR_STORAGE_BOOL) {
            HR_ASSERT(((const uint8_t *)vector->data)[row] <= 1);
        } else if (vector->storage == HR_STORAGE_BYTES) {
            const hr_bytes text = ((const hr_bytes *)vector->data)[row];
            const volatile char *bytes = text.data;
            (void)(text.size > 0 && bytes[0] == bytes[text.size - 1]);
        }
    }
}

static void read_segment(const recipe *how, const hr_packed *packed, hr_dictionary *dictionary,
                         hr_arena *arena) {
    const uint32_t first = how->first % packed->row_count;
    const uint32_t count = HR_MIN(packed->row_count - first, HR_CHUNK_ROWS);
    uint32_t index[HR_CHUNK_ROWS];
    hr_rows rows = {index, 0};
    for (uint32_t row = 0; row < count; row += 1U + how->step % 128) {
        index[rows.count++] = row;
    }
    hr_vector vectors[3];
    hr_error err;
    HR_ASSERT(hr_packed_unpack(packed, dictionary, 0, packed->row_count, arena, &vectors[0],
                               &err) == HR_OK);
    HR_ASSERT(hr_packed_unpack_narrow(packed, dictionary, first, count, arena, &vectors[1], &err) ==
              HR_OK);
    HR_ASSERT(hr_packed_gather(packed, dictionary, first, rows, arena, &vectors[2], &err) == HR_OK);
    for (size_t i = 0; i < HR_COUNT_OF(vectors); i++) {
        check_vector(&vectors[i]);
    }
    if (dictionary == NULL && hr_storage_has_key(packed->storage)) {
        const hr_key_range range = {how->bounds[0], how->bounds[1], how->step > INT16_MAX};
        hr_mask mask;
        hr_mask_from_rows(&mask, rows);
        hr_packed_keep_range(packed, first, count, &range, &mask);
    }
    if (dictionary == NULL && hr_storage_in(packed->storage, HR_STORAGES_INTEGER)) {
        hr_masked_chunk chunk = {.chunk = {.length = count, .rows = rows}};
        hr_mask_from_rows(&chunk.mask, rows);
        hr_coded_rows coded = {.length = count, .code_count = 1U + how->step % HR_CODED_GROUPS_MAX};
        hr_kernels()->narrow_coded(&coded, &chunk.mask);
        hr_total totals[HR_CODED_GROUPS_MAX] = {0};
        const uint32_t starts[] = {first, first / HR_BLOCK_ROWS * HR_BLOCK_ROWS};
        for (size_t i = 0; i < HR_COUNT_OF(starts); i++) {
            hr_packed_sum(packed, starts[i], &chunk, totals);
            hr_packed_sum_coded(packed, starts[i], &coded, totals);
        }
    }
}

// The column repeats `bytes`, so that a short input fills several blocks.
static hr_packed *make_segment(const recipe *how, hr_vector column, hr_bytes bytes,
                               hr_arena *arena) {
    hr_error err;
    const size_t width = hr_vector_row_bytes(&column);
    uint8_t *data = HR_NEW(arena, uint8_t, column.length * width, &err);
    uint8_t *validity = HR_NEW(arena, uint8_t, column.length, &err);
    HR_ASSERT(data != NULL && validity != NULL);
    for (size_t i = 0; i < column.length * width; i++) {
        data[i] = (uint8_t)bytes.data[i % bytes.size];
    }
    memcpy(validity, data, column.length);
    for (size_t row = 0; row < column.length; row++) {
        const size_t number = (uint8_t)bytes.data[row / (1U + how->step % 64) % bytes.size];
        if (column.encoding == HR_DICTIONARY || column.storage == HR_STORAGE_BOOL) {
            data[row] = (uint8_t)(number % (column.encoding == HR_FLAT ? 2 : ENTRY_COUNT));
        } else if (column.storage == HR_STORAGE_BYTES) {
            ((hr_bytes *)data)[row] = (hr_bytes){bytes.data, HR_MIN(number % 16, bytes.size)};
        } else if (how->makes_cents && column.storage == HR_STORAGE_F64 && number > 0) {
            ((double *)data)[row] = (double)(number * row) / 100;
        } else if (how->makes_cents && width <= sizeof(uint64_t) && number > 0) {
            hr_word_put(data, width, row, number + row * (how->first % 4));
        }
    }
    column.data = data;
    column.validity = how->has_nulls ? validity : NULL;
    hr_packed *packed = NULL;
    HR_ASSERT(hr_pack(&column, 1, how->goal, arena->memory, &packed, &err) == HR_OK);
    return packed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    recipe how;
    if (size <= sizeof how) {
        return 0;
    }
    memcpy(&how, data, sizeof how);
    const hr_kernel_set *sets[HR_KERNEL_SETS_MAX];
    hr_kernels_use(sets[how.set % hr_kernel_sets(sets)]);
    hr_error err;
    static hr_memory *memory;
    HR_ASSERT(memory != NULL || hr_memory_open(64 * HR_MIB, &memory, &err) == HR_OK);
    hr_arena arena = hr_arena_make(memory);
    hr_dictionary dictionary = {.values = {.length = ENTRY_COUNT}};
    const hr_vector column = {.storage = how.storage % (HR_STORAGE_BYTES + 1),
                              .encoding = how.is_coded ? HR_DICTIONARY : HR_FLAT,
                              .length = 1U + how.row_count % ROWS_MAX,
                              .code_bytes = how.is_coded,
                              .dictionary = how.is_coded ? &dictionary : NULL};
    hr_bytes bytes = {(const char *)data + sizeof how, size - sizeof how};
    hr_packed *made = how.is_raw ? NULL : make_segment(&how, column, bytes, &arena);
    bytes = made != NULL ? (hr_bytes){(const char *)made, made->size_bytes} : bytes;

    // In memory of its exact size, so that the sanitizer sees any read past its end.
    uint8_t *stored = malloc(bytes.size);
    HR_ASSERT(stored != NULL);
    memcpy(stored, bytes.data, bytes.size);
    for (size_t i = 0; i < EDIT_COUNT; i++) {
        stored[how.edits[i].place % bytes.size] ^= how.edits[i].flipped;
    }
    const hr_packed_shape shape = {column.storage, column.length, how.is_coded ? ENTRY_COUNT : 0,
                                   how.is_text};
    const hr_packed *opened = NULL;
    if (hr_packed_open(stored, bytes.size, shape, &opened, &err) == HR_OK) {
        read_segment(&how, opened, column.dictionary, &arena);
    }
    free(stored);
    hr_packed_free(memory, made);
    hr_arena_release(&arena);
    return 0;
}
