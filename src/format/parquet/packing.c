#include "format/parquet/packing.h"

#include <string.h>

#include "format/parquet/convert.h"
#include "format/parquet/thrift.h"
#include "vector/gather.h"

#define GROUP 8   // Values are packed in groups of so many, which fill whole bytes.
#define BATCH 512 // So many are unpacked at a time.
#define SLACK_BYTES 16

// With a constant width the compiler unrolls this into fixed loads and shifts. It reads up to
// SLACK_BYTES past the last group.
static HR_ALWAYS_INLINE void unpack_width(const uint8_t *in, uint32_t width, size_t group_count,
                                          uint32_t *out) {
    for (size_t group = 0; group < group_count; group++, in += width, out += GROUP) {
#pragma GCC unroll 8
        for (uint32_t i = 0; i < GROUP; i++) {
            uint64_t word;
            memcpy(&word, in + i * width / 8, sizeof word);
            out[i] = (uint32_t)((word >> (i * width % 8)) & ((1ULL << width) - 1));
        }
    }
}

static void unpack(const uint8_t *in, uint32_t width, size_t group_count, uint32_t *out) {
#define WIDTH(bits)                                                                                \
    case bits:                                                                                     \
        unpack_width(in, bits, group_count, out);                                                  \
        break
#define FOUR_WIDTHS(first)                                                                         \
    WIDTH(first);                                                                                  \
    WIDTH((first) + 1);                                                                            \
    WIDTH((first) + 2);                                                                            \
    WIDTH((first) + 3)
    switch (width) {
        FOUR_WIDTHS(1);
        FOUR_WIDTHS(5);
        FOUR_WIDTHS(9);
        FOUR_WIDTHS(13);
        FOUR_WIDTHS(17);
    default:
        unpack_width(in, width, group_count, out);
    }
#undef FOUR_WIDTHS
#undef WIDTH
}

// Room for a batch at the end of its input, where there is no slack to read into.
typedef struct {
    uint8_t bytes[BATCH * sizeof(uint64_t) + SLACK_BYTES];
} spare_room;

// Takes the groups that hold `count` values, at most a batch, with slack after them. Some writers
// cut the last group short. NULL if even the values are not all there.
static const uint8_t *take_groups(hr_thrift *in, uint32_t width, size_t count, spare_room *spare) {
    const size_t size = hr_divide_up(count, GROUP) * width;
    const size_t left = (size_t)(in->end - in->at);
    if (left >= size + SLACK_BYTES) {
        return hr_thrift_take(in, size);
    }
    if (left * 8 < count * width) {
        return NULL;
    }
    memset(spare->bytes, 0, size + SLACK_BYTES);
    memcpy(spare->bytes, in->at, HR_MIN(left, size));
    in->at += HR_MIN(left, size);
    return spare->bytes;
}

// ---- The hybrid ----

typedef struct {
    size_t end; // It holds the values from the end of the run before, up to here.
    bool is_packed;
    uint32_t value; // That of them all, unless it is packed.
} run;

static HR_ALWAYS_INLINE bool read_run(hr_thrift *in, uint32_t width, size_t count, run *out) {
    const uint64_t header = in->at < in->end && *in->at < 0x80 ? *in->at++ : hr_thrift_varint(in);
    const bool is_packed = header & 1;
    const size_t length = HR_MIN(header >> 1, count) * (is_packed ? GROUP : 1);
    *out = (run){.end = HR_MIN(out->end + length, count), .is_packed = is_packed};
    const uint32_t value_bytes = is_packed ? 0 : (width + 7) / 8;
    if (in->failed || value_bytes > (size_t)(in->end - in->at)) {
        return false;
    }
    for (uint32_t i = 0; i < value_bytes; i++) {
        out->value |= (uint32_t)*in->at++ << (i * 8);
    }
    return (uint64_t)out->value >> width == 0;
}

// Writes whole groups, so `out` needs room for up to 7 values more than `count`.
static bool unpack_batch(hr_thrift *in, uint32_t width, size_t count, uint32_t *out) {
    spare_room spare;
    const uint8_t *groups = take_groups(in, width, count, &spare);
    if (groups != NULL) {
        unpack(groups, width, hr_divide_up(count, GROUP), out);
    }
    return groups != NULL;
}

// A byte's bits as 8 bytes, the lowest first.
static uint64_t spread_bits(uint8_t bits) {
    const uint64_t ones = 0x0101010101010101;
    return ((bits * ones & 0x8040201008040201) + 0x7F * ones) >> 7 & ones;
}

bool hr_parquet_decode_levels(hr_bytes bytes, uint32_t width, size_t count, uint8_t *out) {
    hr_thrift in = hr_thrift_make(bytes.data, bytes.size);
    run next = {0};
    for (size_t at = 0; at < count; at = next.end) {
        if (!read_run(&in, width, count, &next)) {
            return false;
        }
        if (!next.is_packed) {
            memset(out + at, (int)next.value, next.end - at);
            continue;
        }
        for (; width == 1 && next.end - at >= GROUP && in.at < in.end; at += GROUP) {
            const uint64_t levels = spread_bits(*in.at++);
            memcpy(out + at, &levels, sizeof levels);
        }
        for (; at < next.end; at += BATCH) {
            uint32_t batch[BATCH];
            const size_t size = HR_MIN(next.end - at, BATCH);
            if (!unpack_batch(&in, width, size, batch)) {
                return false;
            }
            hr_parquet_narrow(batch, size, 1, out + at);
        }
    }
    return true;
}

// Codes gather here, in the CPU's nearest cache, and leave it a batch at a time. So a short run
// costs little, and only the result is ever written to memory.
typedef struct {
    hr_parquet_code_target target;
    size_t count;
    uint32_t codes[2 * BATCH + GROUP];
} code_batch;

static bool flush_codes(code_batch *self) {
    hr_parquet_code_target *target = &self->target;
    const size_t count = self->count;
    const uint32_t entry_count = target->entry_count;
    uint32_t is_outside = 0;
    for (size_t i = 0; i < count; i++) {
        is_outside |= -(uint32_t)(self->codes[i] >= entry_count);
    }
    if (is_outside) {
        return false;
    }
    if (target->entries != NULL) {
        hr_gather_values(target->out, target->entries, target->width_bytes,
                         (hr_rows){self->codes, (uint32_t)count});
    } else {
        hr_parquet_narrow(self->codes, count, target->width_bytes, target->out);
    }
    target->out = (char *)target->out + count * target->width_bytes;
    self->count = 0;
    return true;
}

bool hr_parquet_decode_codes(hr_bytes bytes, uint32_t width, size_t count,
                             hr_parquet_code_target target) {
    hr_thrift in = hr_thrift_make(bytes.data, bytes.size);
    code_batch batch;
    batch.target = target;
    batch.count = 0;
    run next = {0};
    for (size_t at = 0; at < count;) {
        if (width > 32 || (at == next.end && !read_run(&in, width, count, &next))) {
            return false;
        }
        const size_t size = HR_MIN(next.end - at, BATCH);
        uint32_t *codes = batch.codes + batch.count;
        if (next.is_packed && !unpack_batch(&in, width, size, codes)) {
            return false;
        }
        for (size_t i = 0; !next.is_packed && i < size; i += GROUP) {
            for (size_t j = 0; j < GROUP; j++) {
                codes[i + j] = next.value;
            }
        }
        at += size;
        batch.count += size;
        if ((batch.count >= BATCH - GROUP || at == count) && !flush_codes(&batch)) {
            return false;
        }
    }
    return true;
}

// ---- Deltas ----

typedef struct {
    uint64_t value; // The last one. Sums wrap, as the specification asks.
    size_t done;
    size_t value_bytes;
    void *out;
    uint32_t batch[BATCH];
} delta_decoder;

static HR_ALWAYS_INLINE void emit(delta_decoder *self, uint64_t delta) {
    self->value += delta;
    if (self->value_bytes == sizeof(uint32_t)) {
        ((uint32_t *)self->out)[self->done++] = (uint32_t)self->value;
    } else {
        ((uint64_t *)self->out)[self->done++] = self->value;
    }
}

static HR_ALWAYS_INLINE bool decode_miniblock(delta_decoder *self, hr_thrift packed, uint32_t width,
                                              uint64_t least, size_t end) {
    spare_room spare;
    uint32_t *batch = self->batch;
    while (self->done < end) {
        const size_t count = HR_MIN(end - self->done, BATCH);
        const uint8_t *groups = take_groups(&packed, width, count, &spare);
        if (groups == NULL) {
            return false;
        }
        if (width <= 32) {
            unpack(groups, width, hr_divide_up(count, GROUP), batch);
            for (size_t i = 0; i < count; i++) {
                emit(self, least + batch[i]);
            }
            continue;
        }
        for (size_t i = 0; i < count; i++) {
            hr_u128 word;
            memcpy(&word, groups + i * width / 8, sizeof word);
            emit(self,
                 least + ((uint64_t)(word >> (i * width % 8)) & (UINT64_MAX >> (64 - width))));
        }
    }
    return true;
}

bool hr_parquet_decode_deltas(hr_bytes *bytes, size_t count, size_t value_bytes, void *out) {
    hr_thrift in = hr_thrift_make(bytes->data, bytes->size);
    delta_decoder self = {.value_bytes = value_bytes, .out = out};
    const uint64_t block_size = hr_thrift_varint(&in);
    const uint64_t miniblock_count = hr_thrift_varint(&in);
    const uint64_t miniblock_size = miniblock_count == 0 ? 0 : block_size / miniblock_count;
    if (hr_thrift_varint(&in) != count || count == 0 || block_size > UINT32_MAX ||
        miniblock_size == 0 || miniblock_size % GROUP != 0) {
        return false;
    }
    emit(&self, (uint64_t)hr_thrift_zigzag(&in));
    while (self.done < count) {
        const uint64_t least = (uint64_t)hr_thrift_zigzag(&in);
        const uint8_t *widths = hr_thrift_take(&in, miniblock_count);
        if (widths == NULL) {
            return false;
        }
        for (size_t i = 0; i < miniblock_count && self.done < count; i++) {
            const uint32_t width = widths[i];
            if (width > 64 || !decode_miniblock(&self, in, width, least,
                                                HR_MIN(self.done + miniblock_size, count))) {
                return false;
            }
            in.at += HR_MIN(miniblock_size / GROUP * width, (size_t)(in.end - in.at));
        }
    }
    *bytes = (hr_bytes){(const char *)in.at, (size_t)(in.end - in.at)};
    return !in.failed;
}
