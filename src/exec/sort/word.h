// word.h: the word of one row, with nulls and direction applied. order.h says what words are for.
#pragma once

#include "exec/sort/order.h"

// Whether values that differ may share this word, with no further word to part them.
static inline bool hr_sort_word_is_ambiguous(const hr_sort_term *term, uint64_t word) {
    switch (term->storage) {
    case HR_STORAGE_I64:
    case HR_STORAGE_U64:
    case HR_STORAGE_F64:
        return word == term->null_word;
    case HR_STORAGE_BYTES:
        return false;
    default:
        return !hr_storage_in(term->storage, HR_STORAGES_WORD) && (word == 0 || word == UINT64_MAX);
    }
}

static HR_ALWAYS_INLINE uint64_t hr_sort_row_word(const hr_sort_term *term, const hr_vector *vector,
                                                  uint32_t row, size_t depth) {
    if (!hr_vector_is_valid(vector, row)) {
        return term->null_word;
    }
    vector = hr_vector_resolve(vector, &row);
    return hr_sort_value_word(term->storage, vector->data, row, depth) ^ term->flip;
}

// That of the first term. Where two rows differ in it, it decides their order.
static inline uint64_t hr_sort_first_word(const hr_sort_order *order, const hr_vector *columns,
                                          uint32_t row) {
    return hr_sort_row_word(order->terms, &columns[order->terms->column], row, 0);
}
