// doctor.c: what the machine offers the engine, and what to do about each thing that it lacks.
#include "tools/doctor.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "api/machine.h"
#include "base/clock.h"
#include "kernel/kernel.h"
#include "memory/buffer.h"
#include "memory/mapping.h"
#include "tools/doctor_disk.h"
#include "tools/terminal.h"

#define PROBE_BYTES (8 * HR_HUGE_PAGE_BYTES)
#define MEMORY_BYTES_MIN (256 * HR_MIB)
#define DESCRIPTORS_MIN 4096
#define TRUSTED_TRIAL_BYTES (256 * HR_MIB) // A shorter trial mostly measures the first read's wait.
#define SLOW_BYTES_PER_SECOND 500e6

typedef struct {
    hr_memory *budget;
    hr_buffer text;
    uint32_t warning_count;
} report;

// One line; and with a `remedy` it is a warning, and has another.
HR_PRINTF(4, 5)
static void add_finding(report *self, const char *subject, const char *remedy, const char *format,
                        ...) {
    char finding[2 * sizeof(hr_error)];
    va_list values;
    va_start(values, format);
    (void)vsnprintf(finding, sizeof finding, format, values);
    va_end(values);
    size_t width = 0;
    char *shown = hr_terminal_text(finding, strlen(finding), &width);
    hr_buffer_printf(&self->text, "%-5s %-12s %s\n", remedy != NULL ? "warn" : "ok", subject,
                     shown != NULL ? shown : "(no memory to say more)");
    free(shown);
    if (remedy != NULL) {
        hr_buffer_printf(&self->text, "%-18s remedy: %s\n", "", remedy);
        self->warning_count++;
    }
}

static hr_io_method check_uring(report *self) {
    hr_io *io = NULL;
    hr_error error;
    if (hr_io_open(self->budget, &(hr_io_options){.method = HR_IO_URING}, &io, &error) == HR_OK) {
        hr_io_close(io);
        add_finding(self, "io_uring", NULL, "available");
        return HR_IO_URING;
    }
    add_finding(self, "io_uring",
                "use Linux 5.15 or later with kernel.io_uring_disabled=0, and in a container allow "
                "io_uring_setup, _enter and _register; until then reads use pread",
                "%s", error.message);
    return HR_IO_PREAD;
}

static uint64_t huge_bytes_in_use(void) {
    static const char key[] = "AnonHugePages:";
    char text[4096];
    hr_machine_read_text("/proc/self", "smaps_rollup", text, sizeof text);
    const char *found = strstr(text, key);
    return found != NULL ? strtoull(found + strlen(key), NULL, 10) * HR_KIB : 0;
}

// The setting alone does not tell: a process may have opted out, or memory may be too fragmented.
static void check_huge_pages(report *self) {
    const uint64_t before_bytes = huge_bytes_in_use();
    char *probe = hr_mapping_make(PROBE_BYTES, HR_HUGE_PAGE_BYTES);
    uint64_t granted_bytes = 0;
    if (probe != NULL) {
        memset(probe, 1, PROBE_BYTES);
        const uint64_t after_bytes = huge_bytes_in_use();
        granted_bytes = after_bytes > before_bytes ? after_bytes - before_bytes : 0;
        hr_mapping_free(probe, PROBE_BYTES);
    }
    char text[128];
    hr_machine_read_text("/sys/kernel/mm/transparent_hugepage", "enabled", text, sizeof text);
    char *chosen = strchr(text, '[');
    const char *mode = chosen != NULL ? strsep(&chosen, "]") + 1 : "unknown";
    const char *remedy = NULL;
    if (granted_bytes < PROBE_BYTES / 2) {
        const bool is_enabled = strcmp(mode, "always") == 0 || strcmp(mode, "madvise") == 0;
        remedy = is_enabled ? "write madvise to /sys/kernel/mm/transparent_hugepage/defrag, and "
                              "check that no parent process sets PR_SET_THP_DISABLE"
                            : "write madvise to /sys/kernel/mm/transparent_hugepage/enabled; "
                              "direct reads into small pages are much slower";
    }
    add_finding(self, "huge pages", remedy, "mode %s; %" PRIu64 " of %zu granted", mode,
                HR_MIN(granted_bytes, PROBE_BYTES) / HR_HUGE_PAGE_BYTES,
                PROBE_BYTES / HR_HUGE_PAGE_BYTES);
}

static void check_memory(report *self) {
    const uint64_t usable_bytes = hr_machine_memory_bytes();
    const bool is_limited = hr_machine_cgroup_memory_bytes() <= usable_bytes;
    add_finding(self, "memory",
                usable_bytes < MEMORY_BYTES_MIN
                    ? "raise the cgroup's limit, or the machine's memory; with this little, "
                      "queries spill and little is cached"
                    : NULL,
                "%" PRIu64 " MiB (%s); the default --memory is %" PRIu64 "M", usable_bytes / HR_MIB,
                is_limited ? "the cgroup's limit" : "no cgroup limit below that",
                usable_bytes / 2 / HR_MIB);
}

static void check_cpus(report *self) {
    const uint32_t count = hr_machine_cpu_count();
    if (hr_machine_cgroup_cpu_count() < hr_machine_allowed_cpu_count()) {
        add_finding(self, "CPUs",
                    "limit CPUs with a cpuset rather than cpu.max: a quota stops every thread once "
                    "it is spent, which delays short queries",
                    "a cgroup quota of %" PRIu32 " among %" PRIu32
                    "; the default --threads is %" PRIu32,
                    count, hr_machine_allowed_cpu_count(), count);
    } else {
        add_finding(self, "CPUs", NULL,
                    "%" PRIu32 " (no cgroup quota below that); the default --threads is %" PRIu32,
                    count, count);
    }
    const hr_kernel_set *best = hr_kernel_set_named("auto");
    const bool is_portable = best == hr_kernel_set_named("off");
    add_finding(self, "kernels",
                is_portable ? "in a virtual machine, pass the host's CPU model through" : NULL,
                "%s%s", best->name, is_portable ? ", since the CPU has neither AVX2 nor NEON" : "");
}

static void check_descriptors(report *self) {
    struct rlimit limit = {0};
    (void)getrlimit(RLIMIT_NOFILE, &limit);
    add_finding(self, "open files",
                limit.rlim_cur < DESCRIPTORS_MIN
                    ? "raise it to 4096 or more (ulimit -n, or LimitNOFILE= under systemd), or "
                      "tables of many files are reopened often"
                    : NULL,
                "limit %" PRIu64, (uint64_t)limit.rlim_cur);
}

static void report_speed(report *self, const hr_disk_trial *trial) {
    const double seconds = (double)trial->time_ns / (double)HR_NS_PER_SECOND;
    const double speed = (double)trial->size_bytes / seconds;
    const char *remedy = NULL;
    if (trial->size_bytes < TRUSTED_TRIAL_BYTES && seconds < 1) {
        remedy = "name a path with 256 MiB of data or more, for a figure to trust";
    } else if (speed < SLOW_BYTES_PER_SECOND) {
        remedy = "cold queries can go no faster: move the data to NVMe, check the cgroup's io.max "
                 "and the volume's throughput, or compress the files";
    }
    add_finding(self, "disk", remedy, "%.2f GB/s (%.1f MB in %.2f s, 1 MiB reads, 32 at once)",
                speed / 1e9, (double)trial->size_bytes / 1e6, seconds);
}

static hr_status check_disk(report *self, hr_io_method method, const char *path, hr_arena *arena,
                            hr_error *err) {
    hr_activity activity = {0};
    hr_listing listing;
    HR_TRY(hr_listing_make(path, &activity, NULL, arena, &listing, err));
    if (listing.is_pipe) {
        return hr_fail(err, HR_INVALID_ARGUMENT, "%s is a pipe; name a file or a folder", path);
    }
    struct statfs system;
    if (statfs(listing.paths[0], &system) == 0 &&
        (system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC)) {
        add_finding(self, "O_DIRECT", "name a path on the disk that you want measured",
                    "%s is in memory, with no disk behind it", path);
        return HR_OK;
    }
    hr_disk_trial trial;
    hr_error error;
    if (hr_disk_try(self->budget, method, &listing, &trial, &error) != HR_OK) {
        add_finding(self, "O_DIRECT",
                    "keep the data readable, on a file system with direct reads such as ext4 or "
                    "XFS; elsewhere --io auto reads through the page cache",
                    "%s", error.message);
        return HR_OK;
    }
    add_finding(self, "O_DIRECT", NULL, "works on %s", path);
    report_speed(self, &trial);
    return HR_OK;
}

hr_status hr_doctor(const char *path, hr_write_function *write, void *context,
                    uint32_t *warning_count, hr_error *err) {
    report self = {0};
    HR_TRY(hr_memory_open(2 * HR_DISK_TRIAL_BYTES, &self.budget, err));
    self.text = hr_buffer_make(self.budget);
    const hr_io_method method = check_uring(&self);
    check_huge_pages(&self);
    check_memory(&self);
    check_cpus(&self);
    check_descriptors(&self);
    hr_arena arena = hr_arena_make(self.budget);
    hr_status status = path != NULL ? check_disk(&self, method, path, &arena, err) : HR_OK;
    if (status == HR_OK) {
        status = hr_buffer_check(&self.text, err);
    }
    if (status == HR_OK) {
        status = write(context, self.text.data, self.text.size, err);
    }
    *warning_count = self.warning_count;
    hr_arena_release(&arena);
    hr_buffer_release(&self.text);
    hr_memory_close(self.budget);
    return status;
}
