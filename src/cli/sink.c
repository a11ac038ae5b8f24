#include "cli/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "tools/terminal.h"

#define LINKS_MAX 40 // As in the kernel.
#define NEW_FILE_MODE 0666
#define PERMISSION_BITS 0777

// The static functions that return a bool leave the reason for a failure in errno.

static hr_status fail(const cli_sink *sink, hr_error *err) {
    return cli_fail_errno(err, errno, "cannot write %s", sink->name);
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash == NULL ? path : slash + 1;
}

// The path of `name` in the folder of `path`. `out` may be `path`.
static bool path_beside(const char *path, const char *name, char out[PATH_MAX]) {
    const size_t folder_size = name[0] == '/' ? 0 : (size_t)(last_part(path) - path);
    const size_t name_size = strlen(name) + 1;
    if (folder_size + name_size > PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memmove(out, path, folder_size);
    memcpy(out + folder_size, name, name_size);
    return true;
}

static bool is_in_proc(const char *path) {
    char folder[PATH_MAX];
    struct statfs system;
    return path_beside(path, ".", folder) && statfs(folder, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

// Follows links, also to a file that does not exist yet, so that the link itself is not replaced.
// Stops at a link in /proc, such as /dev/stdout leads to: that stands for an open descriptor.
static bool follow_links(char path[PATH_MAX]) {
    for (int followed = 0; followed < LINKS_MAX; followed++) {
        char target[PATH_MAX];
        const ssize_t size = readlink(path, target, sizeof target - 1);
        if (size < 0 || is_in_proc(path)) {
            return true;
        }
        target[size] = '\0';
        if (!path_beside(path, target, path)) {
            return false;
        }
    }
    errno = ELOOP;
    return false;
}

// Opening one of our own descriptors again would lose its position, and fails for a socket.
static bool open_direct(cli_sink *sink, const struct stat *target) {
    char *end;
    const long number = strtol(last_part(sink->path), &end, 10);
    struct stat own;
    if (is_in_proc(sink->path) && *end == '\0' && number >= 0 && number <= INT_MAX &&
        fstat((int)number, &own) == 0 && own.st_dev == target->st_dev &&
        own.st_ino == target->st_ino) {
        sink->fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
    } else {
        sink->fd = open(sink->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    }
    return sink->fd >= 0;
}

// A name that starts with a dot is passed over when the folder is read as a table.
static bool choose_hidden_path(cli_sink *sink) {
    uint64_t noise;
    if (getrandom(&noise, sizeof noise, 0) != (ssize_t)sizeof noise) {
        return false;
    }
    char name[48];
    snprintf(name, sizeof name, ".headrace-%016" PRIx64 ".tmp", noise);
    if (!path_beside(sink->path, name, sink->hidden_path)) {
        return false;
    }
    cli_signals_guard_file(sink->hidden_path);
    return true;
}

// A file with no name vanishes even on SIGKILL. Naming it later needs /proc, and not every file
// system can make one.
static bool open_staged(cli_sink *sink, const struct stat *replaced) {
    char folder[PATH_MAX];
    if (!path_beside(sink->path, ".", folder) ||
        (replaced != NULL && faccessat(AT_FDCWD, sink->path, W_OK, AT_EACCESS) != 0)) {
        return false;
    }
    const mode_t mode = replaced == NULL ? NEW_FILE_MODE : replaced->st_mode & PERMISSION_BITS;
    sink->is_staged = true;
    if (is_in_proc("/proc/self/fd/")) {
        sink->fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    }
    if (sink->fd < 0 && choose_hidden_path(sink)) {
        sink->fd = open(sink->hidden_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    }
    if (sink->fd < 0 || replaced == NULL) {
        return sink->fd >= 0;
    }
    // Keep the owner and the permissions, as far as this user and the file system allow.
    const bool keeps_group = fchown(sink->fd, replaced->st_uid, replaced->st_gid) == 0 ||
                             fchown(sink->fd, (uid_t)-1, replaced->st_gid) == 0;
    fchmod(sink->fd, keeps_group ? mode : mode & ~(mode_t)S_IRWXG);
    return true;
}

static bool open_path(cli_sink *sink, const char *path) {
    if (!path_beside("", path, sink->path) || !follow_links(sink->path)) {
        return false;
    }
    // The kernel follows the links again, and so applies its own rules on whose may be followed.
    struct stat target;
    if (stat(path, &target) != 0) {
        return errno == ENOENT && *last_part(sink->path) != '\0' && open_staged(sink, NULL);
    }
    return S_ISREG(target.st_mode) && !is_in_proc(sink->path) ? open_staged(sink, &target)
                                                              : open_direct(sink, &target);
}

hr_status cli_sink_open(cli_sink *sink, const char *path, hr_error *err) {
    *sink = (cli_sink){.fd = -1, .name = path};
    if (path == NULL || strcmp(path, "-") == 0) {
        sink->fd = STDOUT_FILENO;
        sink->name = "standard output";
    } else if (!open_path(sink, path)) {
        return fail(sink, err);
    }
    sink->is_terminal = isatty(sink->fd);
    return HR_OK;
}

static bool write_all(int fd, const char *data, size_t size) {
    while (size > 0) {
        const ssize_t written = write(fd, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) { // Whoever shares the descriptor made it non-blocking.
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

static bool write_safely(int fd, const char *text, size_t size) {
    for (const char *end = text + size; text < end;) {
        const char *feed = memchr(text, '\n', (size_t)(end - text));
        size_t width;
        char *safe = hr_terminal_text(text, (size_t)((feed == NULL ? end : feed) - text), &width);
        if (safe == NULL) {
            return false;
        }
        const size_t safe_size = strlen(safe);
        safe[safe_size] = '\n';
        const bool is_written = write_all(fd, safe, safe_size + (feed != NULL));
        free(safe);
        if (!is_written) {
            return false;
        }
        text = feed == NULL ? end : feed + 1;
    }
    return true;
}

hr_status cli_sink_write(void *context, const void *data, size_t size, hr_error *err) {
    const cli_sink *sink = context;
    if (sink->is_terminal ? write_safely(sink->fd, data, size) : write_all(sink->fd, data, size)) {
        return HR_OK;
    }
    if (errno == EPIPE) {
        cli_signals_end_unread();
    }
    return fail(sink, err);
}

hr_status cli_sink_rewind(cli_sink *sink, hr_error *err) {
    return ftruncate(sink->fd, 0) == 0 && lseek(sink->fd, 0, SEEK_SET) == 0 ? HR_OK
                                                                            : fail(sink, err);
}

// A link cannot replace a file, so an unnamed file gets a hidden name first.
static bool link_hidden(cli_sink *sink) {
    char own[48];
    snprintf(own, sizeof own, "/proc/self/fd/%d", sink->fd);
    return choose_hidden_path(sink) &&
           linkat(AT_FDCWD, own, AT_FDCWD, sink->hidden_path, AT_SYMLINK_FOLLOW) == 0;
}

hr_status cli_sink_commit(cli_sink *sink, hr_error *err) {
    if (!sink->is_staged) {
        return HR_OK;
    }
    // Some file systems find that they are full only now, and without it a crash could leave the
    // new name on a file that lacks its data.
    if ((fdatasync(sink->fd) != 0 && errno != EINVAL) ||
        (sink->hidden_path[0] == '\0' && !link_hidden(sink)) ||
        rename(sink->hidden_path, sink->path) != 0) {
        return fail(sink, err);
    }
    cli_signals_release_file(sink->hidden_path);
    sink->hidden_path[0] = '\0';
    return HR_OK;
}

void cli_sink_close(cli_sink *sink) {
    if (sink->hidden_path[0] != '\0') {
        unlink(sink->hidden_path);
        cli_signals_release_file(sink->hidden_path);
    }
    if (sink->fd > STDERR_FILENO) {
        close(sink->fd);
    }
}

int cli_print(const char *text) {
    cli_sink sink;
    hr_error err;
    const bool is_written = cli_sink_open(&sink, NULL, &err) == HR_OK &&
                            cli_sink_write(&sink, text, strlen(text), &err) == HR_OK;
    cli_sink_close(&sink);
    return is_written ? STATUS_OK : cli_report_error(&err);
}
