// Address space comes in regions, each aligned to its size, so that a page or a tag finds its
// region by masking:
//
//     | hr_region, with the tags (small pages) | huge page 1 | huge page 2 | ... | huge page 63 |
#include "memory/pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include "memory/mapping.h"
#include "memory/memory.h"
#include "memory/poison.h"

#define REGION_PAGES HR_RUN_PAGES_MAX
#define REGION_BYTES (REGION_PAGES * HR_PAGE_BYTES)
#define HUGE_PAGES ((uint32_t)(HR_HUGE_PAGE_BYTES / HR_PAGE_BYTES)) // Pages in a huge page.
#define TOUCHED_TAGS (4 * HUGE_PAGES)

struct hr_region {
    hr_pool *pool;
    hr_region *next;
    uint64_t broken; // A bit for each huge page that the kernel must keep in small pages.
    hr_page_run tags[REGION_PAGES + 1];
};

_Static_assert(sizeof(hr_region) <= HR_HUGE_PAGE_BYTES, "the tags fit before the first page");
_Static_assert(REGION_PAGES / HUGE_PAGES == 64, "a word has a bit for each huge page");

typedef struct {
    hr_page_run *first;
    uint32_t page_count;
} page_span;

static hr_region *region_of(void *address) {
    return (hr_region *)((char *)address - (uintptr_t)address % REGION_BYTES);
}

static uint32_t index_of(hr_page_run *tag) {
    return (uint32_t)(tag - region_of(tag)->tags);
}

static hr_page_run *tag_of(void *page) {
    return &region_of(page)->tags[(uintptr_t)page % REGION_BYTES / HR_PAGE_BYTES];
}

static char *page_of(hr_page_run *tag) {
    return (char *)region_of(tag) + index_of(tag) * HR_PAGE_BYTES;
}

// The bits of the huge pages that a span touches.
static uint64_t huge_pages_of(page_span span) {
    const uint32_t first = index_of(span.first) / HUGE_PAGES;
    const uint32_t last = (index_of(span.first) + span.page_count - 1) / HUGE_PAGES;
    return (UINT64_MAX << first) & (UINT64_MAX >> (63 - last));
}

// The longest part of a span that starts and ends on multiples of `alignment`. It may be empty.
static page_span aligned_part(hr_page_run *first, uint32_t page_count, uint32_t alignment) {
    const uint32_t index = index_of(first);
    const uint32_t start = (uint32_t)hr_align_up(index, alignment);
    const uint32_t end = (uint32_t)hr_align_down(index + page_count, alignment);
    return end > start ? (page_span){first + (start - index), end - start} : (page_span){first, 0};
}

static char *lowest_huge_page(hr_region *region, uint64_t bits) {
    return (char *)region + (size_t)__builtin_ctzll(bits) * HR_HUGE_PAGE_BYTES;
}

// Without this advice, one touch or khugepaged would make all of a broken huge page resident.
static void break_huge_pages(page_span span) {
    hr_region *const region = region_of(span.first);
    for (uint64_t bits = huge_pages_of(span) & ~region->broken; bits != 0; bits &= bits - 1) {
        (void)madvise(lowest_huge_page(region, bits), HR_HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
    }
    region->broken |= huge_pages_of(span);
}

// For a cold span of whole huge pages.
static bool mend_huge_pages(page_span span) {
    hr_region *const region = region_of(span.first);
    for (uint64_t bits = huge_pages_of(span) & region->broken; bits != 0; bits &= bits - 1) {
        if (!hr_mapping_renew(lowest_huge_page(region, bits), HR_HUGE_PAGE_BYTES)) {
            return false;
        }
        hr_topology_prefer(region->pool->topology, region->pool->node,
                           lowest_huge_page(region, bits), HR_HUGE_PAGE_BYTES);
    }
    region->broken &= ~huge_pages_of(span);
    return true;
}

void hr_pool_init(hr_pool *pool, hr_gauge *resident, const hr_topology *topology, uint32_t node) {
    *pool = (hr_pool){
        .topology = topology,
        .node = node,
        .resident = resident,
        .grain_page_count = (uint32_t)((size_t)sysconf(_SC_PAGESIZE) / HR_PAGE_BYTES),
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .warm.id = 1,
        .cold.id = 2,
    };
}

void hr_pool_destroy(hr_pool *pool) {
    hr_gauge_lower(pool->resident, pool->warm.page_count * HR_PAGE_BYTES);
    for (hr_page_run *run = hr_runs_find(&pool->warm, 1); run != NULL;
         run = hr_runs_find_next(&pool->warm, run, 1)) {
        hr_unpoison(page_of(run), run->page_count * HR_PAGE_BYTES);
    }
    while (pool->regions != NULL) {
        hr_region *const region = pool->regions;
        pool->regions = region->next;
        hr_mapping_free(region, REGION_BYTES);
    }
    pthread_mutex_destroy(&pool->lock);
}

static hr_region *make_region(hr_pool *pool) {
    hr_region *const region = hr_mapping_make(REGION_BYTES, REGION_BYTES);
    if (region == NULL) {
        return NULL;
    }
    (void)madvise(region, HR_HUGE_PAGE_BYTES, MADV_NOHUGEPAGE);
    // Left to itself, the kernel would put a page near the I/O thread, which touches it first.
    hr_topology_prefer(pool->topology, pool->node, region, REGION_BYTES);
    region->pool = pool;
    // These faults would otherwise come under the lock.
    region->tags[HUGE_PAGES].set_id = region->tags[REGION_PAGES - 1].set_id = 0;
    return region;
}

// Lets go of the lock meanwhile.
static hr_page_run *add_region(hr_pool *pool) {
    pthread_mutex_unlock(&pool->lock);
    hr_region *const region = make_region(pool);
    pthread_mutex_lock(&pool->lock);
    if (region == NULL) {
        return NULL;
    }
    region->next = pool->regions;
    pool->regions = region;
    pool->region_count++;
    return hr_runs_add(&pool->cold, &region->tags[HUGE_PAGES], REGION_PAGES - HUGE_PAGES);
}

// The part of a cold run to warm so that, with the warm run before it, `page_count` pages lie
// together. Empty if the run is too short.
static page_span plan_growth(const hr_pool *pool, hr_page_run *cold, uint32_t page_count,
                             uint32_t alignment) {
    page_span span = aligned_part(cold, cold->page_count, alignment);
    const uint32_t warm_count = span.first == cold ? hr_runs_ending_at(&pool->warm, cold) : 0;
    const uint32_t missing_count = (uint32_t)hr_align_up(page_count - warm_count, alignment);
    span.page_count = missing_count <= span.page_count ? missing_count : 0;
    return span;
}

// Returns the warm run that the span has joined, or NULL if the limit or the system forbids it.
static hr_page_run *warm_up(hr_pool *pool, hr_page_run *cold, page_span span, hr_pool_grain grain,
                            size_t limit_bytes) {
    if (!hr_gauge_raise(pool->resident, span.page_count * HR_PAGE_BYTES, limit_bytes)) {
        return NULL;
    }
    hr_runs_cut(&pool->cold, cold, (uint32_t)(span.first - cold), span.page_count);
    if (grain == HR_POOL_FRAGMENTS) {
        break_huge_pages(span);
    } else if (!mend_huge_pages(span)) {
        // The span stays out of both sets, so its addresses are never used again.
        hr_gauge_lower(pool->resident, span.page_count * HR_PAGE_BYTES);
        return NULL;
    }
    hr_poison(page_of(span.first), span.page_count * HR_PAGE_BYTES);
    return hr_runs_add(&pool->warm, span.first, span.page_count);
}

static uint32_t alignment_of(const hr_pool *pool, hr_pool_grain grain) {
    return grain == HR_POOL_WHOLE_PAGES ? HUGE_PAGES : pool->grain_page_count;
}

static hr_page_run *grow(hr_pool *pool, uint32_t page_count, hr_pool_grain grain,
                         size_t limit_bytes, bool *refused) {
    const uint32_t alignment = alignment_of(pool, grain);
    const uint32_t least_count = HR_MAX(alignment, (uint32_t)hr_align_down(page_count, alignment));
    for (hr_page_run *cold = hr_runs_find(&pool->cold, least_count); cold != NULL;
         cold = hr_runs_find_next(&pool->cold, cold, least_count)) {
        const page_span span = plan_growth(pool, cold, page_count, alignment);
        if (span.page_count > 0) {
            return warm_up(pool, cold, span, grain, limit_bytes);
        }
    }
    // Long-lived blocks keep broken huge pages from becoming whole. Taking fresh ones for ever
    // would grow the regions, whose tags and page tables are outside the budget, without bound.
    pool->is_sprawling = pool->region_count > 2 * (limit_bytes / REGION_BYTES + 1);
    if (grain == HR_POOL_WHOLE_PAGES && pool->is_sprawling) {
        return grow(pool, page_count, HR_POOL_FRAGMENTS, limit_bytes, refused);
    }
    hr_page_run *const cold = add_region(pool);
    if (cold == NULL) {
        *refused = true;
        return NULL;
    }
    return warm_up(pool, cold, plan_growth(pool, cold, page_count, alignment), grain, limit_bytes);
}

// The first write to a page of tags is a fault, for which every taker would wait at the lock. So
// one that has grown the pool to the start of a stretch of huge pages faults in the next stretch's
// tags.
static void touch_tags_ahead(hr_page_run *last) {
    hr_region *const region = region_of(last);
    const uint32_t start = (index_of(last) / TOUCHED_TAGS + 1) * TOUCHED_TAGS;
    if (index_of(last) % TOUCHED_TAGS < HUGE_PAGES && start < REGION_PAGES) {
        const size_t offset = (size_t)((char *)&region->tags[start] - (char *)region);
        (void)madvise((char *)region +
                          hr_align_down(offset, region->pool->grain_page_count * HR_PAGE_BYTES),
                      TOUCHED_TAGS * sizeof *last + HR_PAGE_BYTES, MADV_POPULATE_WRITE);
    }
}

void *hr_pool_take(hr_pool *pool, size_t size_bytes, hr_pool_grain grain, size_t limit_bytes,
                   bool *refused) {
    const uint32_t page_count = (uint32_t)(size_bytes / HR_PAGE_BYTES);
    pthread_mutex_lock(&pool->lock);
    hr_page_run *run = hr_runs_find(&pool->warm, page_count);
    const bool grows = run == NULL && limit_bytes > 0;
    if (grows) {
        run = grow(pool, page_count, grain, limit_bytes, refused);
    }
    void *const pages = run == NULL ? NULL : page_of(hr_runs_cut(&pool->warm, run, 0, page_count));
    pthread_mutex_unlock(&pool->lock);
    if (grows && pages != NULL) {
        touch_tags_ahead(tag_of(pages) + page_count - 1);
    }
    return pages;
}

void *hr_pool_take_warm(hr_pool *pool, size_t size_bytes) {
    bool refused = false;
    return hr_pool_take(pool, size_bytes, HR_POOL_WHOLE_PAGES, 0, &refused);
}

uint32_t hr_pool_node_of(void *pages) {
    return region_of(pages)->pool->node;
}

bool hr_pool_extend(void *end, size_t size_bytes, size_t limit_bytes) {
    const uint32_t page_count = (uint32_t)(size_bytes / HR_PAGE_BYTES);
    // `end` itself may lie past the region.
    hr_page_run *const next = tag_of((char *)end - HR_PAGE_BYTES) + 1;
    hr_pool *const pool = region_of(next)->pool;
    pthread_mutex_lock(&pool->lock);
    hr_page_run *const cold = next + hr_runs_starting_at(&pool->warm, next);
    bool fits = cold >= next + page_count;
    if (!fits && hr_runs_starting_at(&pool->cold, cold) > 0) {
        const page_span span = plan_growth(pool, cold, page_count, HUGE_PAGES);
        fits = span.first == cold && span.page_count > 0 &&
               warm_up(pool, cold, span, HR_POOL_WHOLE_PAGES, limit_bytes) != NULL;
    }
    if (fits) {
        hr_runs_cut(&pool->warm, next, 0, page_count);
    }
    pthread_mutex_unlock(&pool->lock);
    return fits;
}

// Hands back to the kernel a span that is in neither set. Lets go of the lock meanwhile.
static void cool_down(hr_pool *pool, page_span span) {
    const size_t size_bytes = span.page_count * HR_PAGE_BYTES;
    pthread_mutex_unlock(&pool->lock);
    hr_unpoison(page_of(span.first), size_bytes);
    (void)madvise(page_of(span.first), size_bytes, MADV_DONTNEED);
    pthread_mutex_lock(&pool->lock);
    hr_runs_add(&pool->cold, span.first, span.page_count);
    hr_gauge_lower(pool->resident, size_bytes);
}

static bool touches_broken(page_span span) {
    return (region_of(span.first)->broken & huge_pages_of(span)) != 0;
}

// A sprawling pool would take the same pages again, with a fault for each. So they stay warm until
// all of their huge page is free.
static void keep_broken(hr_pool *pool, page_span piece) {
    hr_page_run *const run = hr_runs_add(&pool->warm, piece.first, piece.page_count);
    hr_page_run *const first = piece.first - index_of(piece.first) % HUGE_PAGES;
    if (run <= first && run + run->page_count >= first + HUGE_PAGES) {
        hr_runs_cut(&pool->warm, run, (uint32_t)(first - run), HUGE_PAGES);
        cool_down(pool, (page_span){first, HUGE_PAGES});
    }
}

// The slow way to free: one huge page at a time, since some of them are broken.
static void give_piecemeal(hr_pool *pool, page_span rest) {
    while (rest.page_count > 0) {
        const uint32_t room_count = HUGE_PAGES - index_of(rest.first) % HUGE_PAGES;
        const page_span piece = {rest.first, HR_MIN(rest.page_count, room_count)};
        const page_span grains =
            aligned_part(piece.first, piece.page_count, pool->grain_page_count);
        if (touches_broken(piece) && pool->is_sprawling) {
            keep_broken(pool, piece);
        } else if (touches_broken(piece) && grains.page_count == piece.page_count) {
            cool_down(pool, piece);
        } else {
            hr_runs_add(&pool->warm, piece.first, piece.page_count);
        }
        rest = (page_span){rest.first + piece.page_count, rest.page_count - piece.page_count};
    }
}

void hr_pool_give(void *pages, size_t size_bytes) {
    hr_pool *const pool = region_of(pages)->pool;
    const page_span span = {tag_of(pages), (uint32_t)(size_bytes / HR_PAGE_BYTES)};
    hr_poison(pages, size_bytes);
    pthread_mutex_lock(&pool->lock);
    if (HR_UNLIKELY(touches_broken(span))) {
        give_piecemeal(pool, span);
    } else {
        hr_runs_add(&pool->warm, span.first, span.page_count);
    }
    pthread_mutex_unlock(&pool->lock);
}

// Cuts out warm pages to turn cold: whole huge pages, or the longest fragment, which frees the
// most for each huge page that it breaks. Empty if there are none.
static page_span cut_surplus(hr_pool *pool, size_t wanted_bytes, hr_pool_grain grain) {
    const uint32_t alignment = alignment_of(pool, grain);
    hr_page_run *run = grain == HR_POOL_WHOLE_PAGES ? hr_runs_find(&pool->warm, alignment)
                                                    : hr_runs_longest(&pool->warm);
    for (; run != NULL; run = hr_runs_find_next(&pool->warm, run, alignment)) {
        page_span span = aligned_part(run, run->page_count, alignment);
        if (span.page_count == 0) {
            continue;
        }
        if (grain == HR_POOL_WHOLE_PAGES) {
            const size_t wanted_count = hr_divide_up(wanted_bytes, HR_HUGE_PAGE_BYTES) * HUGE_PAGES;
            const uint32_t page_count = (uint32_t)HR_MIN(span.page_count, wanted_count);
            span = (page_span){span.first + (span.page_count - page_count), page_count};
        } else {
            break_huge_pages(span);
        }
        hr_runs_cut(&pool->warm, run, (uint32_t)(span.first - run), span.page_count);
        return span;
    }
    return (page_span){0};
}

size_t hr_pool_trim(hr_pool *pool, size_t wanted_bytes, hr_pool_grain grain) {
    size_t trimmed_bytes = 0;
    pthread_mutex_lock(&pool->lock);
    while (trimmed_bytes < wanted_bytes) {
        const page_span span = cut_surplus(pool, wanted_bytes - trimmed_bytes, grain);
        if (span.page_count == 0) {
            break;
        }
        cool_down(pool, span);
        trimmed_bytes += span.page_count * HR_PAGE_BYTES;
    }
    pthread_mutex_unlock(&pool->lock);
    return trimmed_bytes;
}

size_t hr_pool_warm_bytes(hr_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const size_t page_count = pool->warm.page_count;
    pthread_mutex_unlock(&pool->lock);
    return page_count * HR_PAGE_BYTES;
}
