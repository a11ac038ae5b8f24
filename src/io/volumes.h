// volumes.h: the block devices that files lie on, each with as much room for reads as its drives
// can use. A volume is whatever holds a file system: a partition, an md array, a logical volume.
#pragma once

#include <pthread.h>

#include "io/io.h"

// Any further ones share the room of the last.
#define HR_VOLUME_COUNT_MAX 64

typedef struct {
    uint64_t device;
    size_t in_flight_bytes_max;
    size_t in_flight_bytes; // Guarded by the schedule's lock.
} hr_volume;

typedef struct {
    const char *device_folder;
    bool is_sized_by_user; // Then no volume has a bound of its own.

    pthread_mutex_t lock; // Guards what follows, and the starting of I/O threads.
    size_t wanted_bytes;  // The room of them all.
    uint32_t count;
    hr_volume items[HR_VOLUME_COUNT_MAX];
} hr_volumes;

// The volume of a file's st_dev. The first call for each reads sysfs, and may start threads.
hr_volume *hr_volume_of(hr_io *io, uint64_t device);
