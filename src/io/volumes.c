// In sysfs, a device that is made of others has a link to each in its folder `slaves`, and a
// partition has a file `partition` and lies in the folder of its whole device.
#include "io/volumes.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "io/state.h"

#define DRIVE_COUNT_MAX 256
#define DEPTH_MAX 8 // Such as a thin volume, in a pool, on an encrypted array, of partitions.
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

// By the inodes of their folders. A drive may be reached in several ways, and counts once.
typedef struct {
    uint32_t count;
    ino_t inodes[DRIVE_COUNT_MAX];
} drive_set;

static void add_drive(drive_set *drives, int folder) {
    struct stat status;
    if (drives->count == DRIVE_COUNT_MAX || fstat(folder, &status) != 0) {
        return;
    }
    for (uint32_t i = 0; i < drives->count; i++) {
        if (drives->inodes[i] == status.st_ino) {
            return;
        }
    }
    drives->inodes[drives->count++] = status.st_ino;
}

static void find_drives(drive_set *drives, int parent, const char *name, uint32_t depth);

// Says whether the device has any parts.
static bool search_parts(drive_set *drives, int folder, uint32_t depth) {
    struct dirent **entries = NULL;
    const int count = scandirat(folder, "slaves", &entries, NULL, NULL);
    bool has_parts = false;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.') {
            char path[sizeof "slaves/" + sizeof entries[i]->d_name];
            (void)snprintf(path, sizeof path, "slaves/%s", entries[i]->d_name);
            find_drives(drives, folder, path, depth + 1);
            has_parts = true;
        }
        free(entries[i]);
    }
    free((void *)entries);
    return has_parts;
}

static void find_drives(drive_set *drives, int parent, const char *name, uint32_t depth) {
    const int folder = depth <= DEPTH_MAX ? openat(parent, name, FOLDER_FLAGS) : -1;
    if (folder < 0) {
        return;
    }
    if (faccessat(folder, "partition", F_OK, 0) == 0) {
        find_drives(drives, folder, "..", depth + 1);
    } else if (!search_parts(drives, folder, depth)) {
        add_drive(drives, folder);
    }
    close(folder);
}

// A file system with no block device of its own, such as NFS, btrfs or ZFS, counts as one drive.
static uint32_t count_drives(const char *device_folder, uint64_t device) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%u:%u", device_folder, major(device), minor(device));
    drive_set drives = {0};
    find_drives(&drives, AT_FDCWD, path, 0);
    return HR_MAX(drives.count, 1);
}

static void add_volume(hr_io *io, uint64_t device) {
    hr_volumes *const volumes = &io->volumes;
    const size_t bytes = count_drives(volumes->device_folder, device) * HR_DRIVE_IN_FLIGHT_BYTES;
    volumes->items[volumes->count++] = (hr_volume){
        .device = device, .in_flight_bytes_max = volumes->is_sized_by_user ? SIZE_MAX : bytes};
    volumes->wanted_bytes += bytes;
    if (!volumes->is_sized_by_user) {
        io->schedule.in_flight_bytes_max =
            HR_MIN(volumes->wanted_bytes, hr_io_affordable_bytes(io));
    }
    hr_io_add_threads(io, HR_MIN(volumes->wanted_bytes, hr_io_in_flight_bytes_max(io)));
}

hr_volume *hr_volume_of(hr_io *io, uint64_t device) {
    hr_volumes *const volumes = &io->volumes;
    pthread_mutex_lock(&volumes->lock);
    uint32_t at = 0;
    while (at < volumes->count && volumes->items[at].device != device) {
        at++;
    }
    at = HR_MIN(at, HR_VOLUME_COUNT_MAX - 1);
    if (at == volumes->count) {
        add_volume(io, device);
    }
    pthread_mutex_unlock(&volumes->lock);
    return &volumes->items[at];
}
