#include "exec/group/shortlist.h"

#define GROUPS_MIN 1024
#define BATCH 256
#define GAIN_BITS 8
#define TOTAL_MAX ((1U << GAIN_BITS) - 1)
// The array has a total for each partial group at most so many times over. Within that, it is long
// enough for the mean total to be this fraction of the threshold.
#define TOTALS_FOR_A_GROUP 4
#define THRESHOLD_TO_MEAN 8
#define TOTAL_COUNT_MAX ((size_t)1 << (32 - GAIN_BITS))

// A threshold above TOTAL_MAX is scaled down. Gains are rounded up with it, so none is lost.
typedef struct {
    unsigned shift;
    uint32_t threshold;
} scale;

static scale scale_for(uint64_t least) {
    unsigned shift = 0;
    while (least >> shift > TOTAL_MAX) {
        shift++;
    }
    return (scale){shift, (uint32_t)(least >> shift)};
}

// A mark has some bits of a group's hash above its scaled gain. Returns the sum of those gains.
static HR_ALWAYS_INLINE uint64_t mark_groups(char *const *groups, const uint64_t *gains,
                                             uint32_t count, unsigned shift, uint32_t *marks,
                                             uint32_t words) {
    const uint64_t gain_max = (uint64_t)TOTAL_MAX << shift;
    const uint64_t round_up = (UINT64_C(1) << shift) - 1;
    uint64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t gain = (uint32_t)((HR_MIN(gains[i], gain_max) + round_up) >> shift);
        marks[i] = (uint32_t)hr_key_hash(groups[i], words) << GAIN_BITS | gain;
        sum += gain;
    }
    return sum;
}

static hr_status list_all(hr_partition_reader *reader, const hr_states *states, unsigned shift,
                          hr_shortlist *list, uint32_t *marks, uint64_t *gain_sum, hr_error *err) {
    for (uint32_t count = 1; count > 0; list->count += count) {
        char **groups = list->groups + list->count;
        uint64_t gains[BATCH];
        HR_TRY(hr_partition_read(reader, groups, BATCH, &count, err));
        HR_TRY(hr_checkpoint((size_t)count * reader->layout->group_bytes, err));
        states->aggregate->function->gains(states, groups, count, gains);
        *gain_sum += HR_FOR_WORDS(reader->layout->compared_words, mark_groups, groups, gains, count,
                                  shift, marks + list->count);
    }
    return HR_OK;
}

static size_t count_totals(size_t group_count, uint64_t gain_sum, uint32_t threshold) {
    const uint64_t wanted =
        HR_MIN(gain_sum * THRESHOLD_TO_MEAN / threshold, group_count * TOTALS_FOR_A_GROUP);
    size_t count = GROUPS_MIN;
    while (count < HR_MIN(wanted, TOTAL_COUNT_MAX)) {
        count *= 2;
    }
    return count;
}

static void keep_reaching(hr_shortlist *list, const uint32_t *restrict marks,
                          uint8_t *restrict totals, size_t mask, uint32_t threshold) {
    char **groups = list->groups;
    const size_t count = list->count;
    for (size_t i = 0; i < count; i++) {
        uint8_t *total = &totals[marks[i] >> GAIN_BITS & mask];
        *total = (uint8_t)HR_MIN(*total + (marks[i] & TOTAL_MAX), TOTAL_MAX);
    }
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++) {
        groups[kept_count] = groups[i];
        kept_count += totals[marks[i] >> GAIN_BITS & mask] >= threshold;
    }
    list->count = kept_count;
}

hr_status hr_shortlist_make(hr_partition_reader *reader, hr_shortlist_request request,
                            hr_shortlist *out, hr_error *err) {
    *out = (hr_shortlist){.memory = reader->runs->overflow->context->memory};
    // Texts and blobs take some of those bytes, so there may be fewer groups.
    const size_t capacity =
        hr_group_runs_resident_bytes(reader->runs, reader->partition) / reader->layout->group_bytes;
    const size_t block_bytes = capacity * (sizeof *out->groups + sizeof(uint32_t));
    if (request.least <= 1 || capacity < GROUPS_MIN ||
        block_bytes + 2 * capacity * TOTALS_FOR_A_GROUP > request.bytes_max) {
        return HR_OK;
    }
    out->groups = hr_alloc(out->memory, block_bytes, err);
    if (out->groups == NULL) {
        return HR_NO_MEMORY;
    }
    out->block_bytes = block_bytes;
    uint32_t *marks = (uint32_t *)(out->groups + capacity);
    const scale scaled = scale_for((uint64_t)request.least);
    uint64_t gain_sum = 0;
    HR_TRY(list_all(reader, request.states, scaled.shift, out, marks, &gain_sum, err));

    const size_t total_count = count_totals(out->count, gain_sum, scaled.threshold);
    uint8_t *totals = hr_alloc_zeroed(out->memory, total_count, err);
    if (totals == NULL) {
        return HR_NO_MEMORY;
    }
    keep_reaching(out, marks, totals, total_count - 1, scaled.threshold);
    hr_free(out->memory, totals, total_count);
    return HR_OK;
}

void hr_shortlist_release(hr_shortlist *list) {
    if (list->groups != NULL) {
        hr_free(list->memory, list->groups, list->block_bytes);
    }
    *list = (hr_shortlist){0};
}
