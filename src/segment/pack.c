// pack.c: cuts vectors into blocks, and puts a segment together from what the schemes write.
#include "segment/scheme.h"

#include "base/error.h"

#define BLOCKS_FOR_A_SAMPLE 32

// The parts of a segment are written apart, in room for the worst case, since their sizes are known
// only at the end.
typedef struct {
    hr_block_packer packer;
    hr_packed *header; // With its blocks.
    uint8_t *validity;
    char *main;
    char *side;
    size_t main_bytes;
    size_t side_bytes;
    bool has_nulls;
    int64_t least; // Of the numbers so far.
    int64_t greatest;
    const hr_vector *piece; // With `piece_row`, the next row to take.
    uint32_t piece_row;
    uint64_t joined[HR_BLOCK_ROWS * sizeof(hr_i256) / sizeof(uint64_t)]; // Of several pieces.
} draft;

bool hr_can_pack(const hr_vector *pieces, uint32_t piece_count) {
    uint64_t row_count = 0;
    for (const hr_vector *piece = pieces; piece < pieces + piece_count; piece++) {
        const bool suits =
            piece->encoding == HR_DICTIONARY
                ? piece->dictionary == pieces->dictionary && piece->code_bytes == pieces->code_bytes
                : piece->encoding == HR_FLAT && piece->storage <= HR_STORAGE_BYTES;
        if (!suits || piece->encoding != pieces->encoding || piece->storage != pieces->storage) {
            return false;
        }
        row_count += piece->length;
    }
    return row_count > 0 && row_count <= INT32_MAX;
}

void hr_packed_free(hr_memory *memory, hr_packed *packed) {
    if (packed != NULL) {
        hr_free(memory, packed, packed->size_bytes);
    }
}

// Returns the data of the next `count` rows, and sets which of them are not null.
static const void *take_rows(draft *self, uint32_t count, hr_mask *valid) {
    const size_t width_bytes = hr_vector_row_bytes(self->piece);
    hr_mask_from_rows(valid, hr_rows_all(count));
    for (uint32_t done = 0; done < count;) {
        while (self->piece_row == self->piece->length) {
            self->piece++;
            self->piece_row = 0;
        }
        const uint32_t taken = HR_MIN(count - done, self->piece->length - self->piece_row);
        const char *data = (const char *)self->piece->data + self->piece_row * width_bytes;
        if (self->piece->validity != NULL) {
            hr_bits_copy((uint8_t *)valid->words, done, self->piece->validity, self->piece_row,
                         taken);
        }
        self->piece_row += taken;
        if (taken == count) {
            return data;
        }
        memcpy((char *)self->joined + done * width_bytes, data, taken * width_bytes);
        done += taken;
    }
    return self->joined;
}

static bool is_set(const hr_mask *mask, uint32_t row) {
    return (mask->words[row / 64] >> row % 64 & 1) != 0;
}

// A null repeats the value before it, which widens no range and breaks no run.
static void fill_nulls(uint64_t *numbers, uint32_t count, const hr_mask *valid) {
    uint32_t first = 0;
    while (first < count && !is_set(valid, first)) {
        first++;
    }
    uint64_t last = first < count ? numbers[first] : 0;
    for (uint32_t row = 0; row < count; row++) {
        const uint64_t keep = 0 - (uint64_t)is_set(valid, row);
        last = (numbers[row] & keep) | (last & ~keep);
        numbers[row] = last;
    }
}

static void take_strings(draft *self, const hr_bytes *strings, const hr_mask *valid) {
    char *const start = self->side + self->side_bytes;
    size_t end = 0;
    hr_bytes pending = {start, 0}; // Strings that lie end to end are copied as one.
    for (uint32_t row = 0; row < self->packer.row_count; row++) {
        if (is_set(valid, row) && strings[row].size > 0) {
            if (strings[row].data != pending.data + pending.size) {
                memmove(start + end - pending.size, pending.data, pending.size);
                pending = (hr_bytes){strings[row].data, 0};
            }
            pending.size += strings[row].size;
            end += strings[row].size;
        }
        self->packer.numbers[row] = end;
    }
    memmove(start + end - pending.size, pending.data, pending.size);
    self->side_bytes += end;
}

// False if a value that is not null needs more than 64 bits.
static bool take_decimals(hr_block_packer *packer, const hr_i128 *values, const hr_mask *valid) {
    bool fit = true;
    for (uint32_t row = 0; row < packer->row_count; row++) {
        packer->numbers[row] = (uint64_t)values[row];
        fit &= values[row] == (int64_t)values[row] || !is_set(valid, row);
    }
    return fit;
}

// Fills the packer's numbers, unless the elements are too wide for that.
static bool take_numbers(draft *self, const void *data, const hr_mask *valid, bool has_nulls) {
    hr_block_packer *packer = &self->packer;
    const hr_storage element = packer->element;
    if (hr_packed_has_strings(self->header)) {
        take_strings(self, data, valid);
        return true;
    }
    if (hr_storage_in(element, HR_STORAGES_WORD)) {
        hr_kernels()->extend_integers(packer->numbers, data, hr_storage_bytes(element),
                                      packer->row_count,
                                      !hr_storage_in(element, HR_STORAGES_UNSIGNED));
    } else if (element != HR_STORAGE_I128 || !take_decimals(packer, data, valid)) {
        return false;
    }
    if (has_nulls) {
        fill_nulls(packer->numbers, packer->row_count, valid);
    }
    return true;
}

static void write_plain(const hr_block_packer *packer, const void *data, const hr_mask *valid,
                        char *to) {
    const size_t width_bytes = hr_storage_bytes(packer->element);
    const size_t size = packer->row_count * width_bytes;
    memset(to + size, 0, hr_align_up(size, 8) - size);
    if (width_bytes <= sizeof(uint64_t)) {
        hr_kernels()->add_base(to, width_bytes, packer->numbers, sizeof(uint64_t),
                               packer->row_count, 0);
        return;
    }
    memcpy(to, data, size);
    for (uint32_t row = 0; row < packer->row_count; row++) {
        if (!is_set(valid, row)) {
            memset(to + row * width_bytes, 0, width_bytes);
        }
    }
}

static size_t pad(char *bytes, size_t size, size_t alignment) {
    const size_t padded = hr_align_up(size, alignment);
    memset(bytes + size, 0, padded - size);
    return padded;
}

static void add_block(draft *self, uint32_t index, uint32_t *sampled_count) {
    hr_block_packer *packer = &self->packer;
    const uint32_t count = HR_MIN(self->header->row_count - index * HR_BLOCK_ROWS, HR_BLOCK_ROWS);
    const size_t side_offset = self->side_bytes;
    packer->row_count = count;
    hr_mask valid;
    const void *data = take_rows(self, count, &valid);
    const bool has_nulls = hr_mask_count(&valid) < count;
    memcpy(self->validity + index * sizeof valid, &valid, sizeof valid);
    self->has_nulls |= has_nulls;

    hr_block_choice choice = {.block = {.scheme = HR_SCHEME_PLAIN, .list_bytes = 1}};
    if (take_numbers(self, data, &valid, has_nulls)) {
        if ((*sampled_count)++ % BLOCKS_FOR_A_SAMPLE == 0) {
            hr_scheme_sample(packer);
        }
        hr_scheme_choose(packer, &choice);
        self->least = HR_MIN(self->least, choice.least);
        self->greatest = HR_MAX(self->greatest, choice.greatest);
    }
    hr_block *block = &choice.block;
    if (block->bits > 0) {
        self->main_bytes = pad(self->main, self->main_bytes, HR_PACKED_ALIGNMENT);
    }
    block->offset = (uint32_t)self->main_bytes;
    block->side_offset = (uint32_t)side_offset;
    if (block->scheme == HR_SCHEME_PLAIN) {
        write_plain(packer, data, &valid, self->main + block->offset);
    } else {
        hr_scheme_write(packer, &choice, self->main + block->offset, self->side + side_offset);
    }
    self->main_bytes += hr_block_size(block, count, hr_storage_bytes(packer->element));
    self->side_bytes += block->scheme == HR_SCHEME_SPLIT ? hr_stripes_size(count, block->bits) : 0;
    self->header->blocks[index] = *block;
}

static hr_storage narrowest_storage(const draft *self) {
    static const hr_storage candidates[] = {HR_STORAGE_I8,  HR_STORAGE_U8,  HR_STORAGE_I16,
                                            HR_STORAGE_U16, HR_STORAGE_I32, HR_STORAGE_U32};
    const hr_storage own = self->header->storage;
    if (self->header->code_bytes != 0 || !hr_storage_in(own, HR_STORAGES_INTEGER) ||
        (own == HR_STORAGE_U64 && self->least < 0)) {
        return own;
    }
    for (size_t i = 0; i < HR_COUNT_OF(candidates); i++) {
        const hr_key_range domain = hr_key_domain(candidates[i]);
        if (hr_storage_bytes(candidates[i]) < hr_storage_bytes(own) && self->least >= domain.low &&
            self->greatest <= domain.high) {
            return candidates[i];
        }
    }
    return own;
}

// Appends a part and its padding to the `*size` bytes of `to`, and returns its offset.
static uint32_t append_part(char *to, size_t *size, const void *part, size_t part_bytes) {
    const size_t offset = pad(to, *size, HR_PACKED_ALIGNMENT);
    memcpy(to + offset, part, part_bytes);
    *size = offset + part_bytes;
    return (uint32_t)offset;
}

static hr_packed *assemble(const draft *self, size_t header_bytes, hr_memory *memory,
                           hr_error *err) {
    const size_t validity_bytes = self->has_nulls ? hr_bits_size(self->header->row_count) : 0;
    size_t size = header_bytes + validity_bytes;
    hr_packed *packed =
        hr_alloc(memory,
                 hr_align_up(size, HR_PACKED_ALIGNMENT) +
                     hr_align_up(self->main_bytes, HR_PACKED_ALIGNMENT) + self->side_bytes,
                 err);
    if (packed == NULL) {
        return NULL;
    }
    memcpy(packed, self->header, header_bytes);
    memcpy((char *)packed + header_bytes, self->validity, validity_bytes);
    packed->narrow_storage = (uint8_t)narrowest_storage(self);
    packed->validity_offset = self->has_nulls ? (uint32_t)header_bytes : 0;
    packed->main_offset = append_part((char *)packed, &size, self->main, self->main_bytes);
    packed->side_offset = append_part((char *)packed, &size, self->side, self->side_bytes);
    packed->size_bytes = (uint32_t)size;
    return packed;
}

static size_t count_string_bytes(const hr_vector *pieces, uint32_t piece_count) {
    size_t total = 0;
    for (const hr_vector *piece = pieces; piece < pieces + piece_count; piece++) {
        for (uint32_t row = 0; row < piece->length; row++) {
            total += ((const hr_bytes *)piece->data)[row].size;
        }
    }
    return total;
}

hr_status hr_pack(const hr_vector *pieces, uint32_t piece_count, hr_pack_goal goal,
                  hr_memory *memory, hr_packed **out, hr_error *err) {
    HR_ASSERT(hr_can_pack(pieces, piece_count));
    *out = NULL;
    hr_packed header = {.version = HR_PACKED_VERSION,
                        .storage = (uint8_t)pieces->storage,
                        .code_bytes =
                            (uint8_t)(pieces->encoding == HR_DICTIONARY ? pieces->code_bytes : 0)};
    for (uint32_t i = 0; i < piece_count; i++) {
        header.row_count += pieces[i].length;
    }
    const hr_storage element = hr_packed_element(&header);
    const size_t block_count = hr_packed_block_count(&header);
    const size_t header_bytes = sizeof header + block_count * sizeof(hr_block);
    const size_t plain_bytes = header.row_count * hr_storage_bytes(element);
    const size_t side_max = hr_packed_has_strings(&header) ? count_string_bytes(pieces, piece_count)
                            : hr_storage_is_float(element) ? plain_bytes
                                                           : 0;
    const size_t validity_at = hr_align_up(sizeof(draft), HR_PACKED_ALIGNMENT) + header_bytes;
    const size_t main_at =
        hr_align_up(validity_at + block_count * sizeof(hr_mask), HR_PACKED_ALIGNMENT);
    const size_t side_at = hr_align_up(
        main_at + plain_bytes + (block_count + 1) * HR_PACKED_ALIGNMENT, HR_PACKED_ALIGNMENT);
    if (side_at + side_max > HR_PACKED_BYTES_MAX) {
        return hr_fail(err, HR_UNSUPPORTED, "%u rows are too large for one segment",
                       header.row_count);
    }
    char *room = hr_alloc(memory, side_at + side_max, err);
    if (room == NULL) {
        return HR_NO_MEMORY;
    }
    draft *self = (draft *)room;
    self->packer.element = element;
    self->packer.goal = goal;
    self->header = memcpy(room + validity_at - header_bytes, &header, sizeof header);
    self->validity = (uint8_t *)room + validity_at;
    self->main = room + main_at;
    self->side = room + side_at;
    self->main_bytes = self->side_bytes = 0;
    self->has_nulls = false;
    self->least = INT64_MAX;
    self->greatest = INT64_MIN;
    self->piece = pieces;
    self->piece_row = 0;
    for (uint32_t i = 0, sampled_count = 0; i < block_count; i++) {
        add_block(self, i, &sampled_count);
    }
    *out = assemble(self, header_bytes, memory, err);
    hr_free(memory, room, side_at + side_max);
    return *out != NULL ? HR_OK : HR_NO_MEMORY;
}
