// export_spares.h: slabs, each of which holds the large buffers of one exported batch. A slab takes
// huge pages, since faulting small ones in costs more than filling them. For the same reason, those
// that a consumer has released are kept for the next batches of its stream.
//
// One thread at a time, the owner, takes slabs. Any thread releases them, also after the owner has
// closed. No call takes a lock, so arrays may be released in a forked child too.
#pragma once

#include "base/base.h"

typedef struct hr_spares hr_spares;
typedef struct hr_slab hr_slab;

// NULL if the system has no memory.
HR_MUST_USE hr_spares *hr_spares_open(void);
// Accepts NULL. Frees what is kept, as will every later release.
void hr_spares_close(hr_spares *spares);

// A slab of at least `size_bytes`, with one reference; or NULL if the system has no memory.
HR_MUST_USE hr_slab *hr_spares_take(hr_spares *spares, size_t size_bytes);

// Aligned to HR_HEAP_BUFFER_ALIGNMENT.
char *hr_slab_data(hr_slab *slab);
hr_slab *hr_slab_retain(hr_slab *slab);
// Accepts NULL.
void hr_slab_release(hr_slab *slab);
