// Reads columns from cold files as a first attempt at io_uring might, and then repairs that design
// one step at a time. Each step runs on one thread and prints the same checksum. No part of the
// engine is used.
//
//     losing_design mmap|buffered|direct|no-copy|chunked [FILE OFFSET LENGTH]...
//
// Each OFFSET is at the start of a page.
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <liburing.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    COLUMNS_MAX = 256,
    BLOCK_BYTES = 4096,
    CHUNK_BYTES = 1 << 20,
    CHUNKS_IN_FLIGHT = 16,
    HUGE_PAGE_BYTES = 2 << 20,
    READ_MAX_BYTES = 1 << 30,
};

typedef struct {
    int fd;
    uint64_t offset;
    size_t size;
} extent;

typedef struct {
    extent source;
    char *buffer;
    size_t done_bytes;
} request;

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

// Stands in for a query: it touches every word once.
static uint64_t sum_words(const void *bytes, size_t size) {
    const uint64_t *words = bytes;
    uint64_t sum = 0;
    for (size_t i = 0; i < size / sizeof *words; i++) {
        sum += words[i];
    }
    return sum;
}

// Untouched pages, which is what malloc gives for anything as large as a column.
static char *map_fresh(size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        err(1, "cannot allocate %zu bytes", size);
    }
    return memory;
}

static void open_ring(struct io_uring *ring) {
    int result = io_uring_queue_init(COLUMNS_MAX, ring, 0);
    if (result < 0) {
        errx(1, "io_uring: %s", strerror(-result));
    }
}

// The ring has an entry for every request that can exist.
static void queue_rest(struct io_uring *ring, request *read) {
    size_t rest = round_up(read->source.size, BLOCK_BYTES) - read->done_bytes;
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    io_uring_prep_read(entry, read->source.fd, read->buffer + read->done_bytes,
                       (unsigned)smaller(rest, READ_MAX_BYTES),
                       read->source.offset + read->done_bytes);
    io_uring_sqe_set_data(entry, read);
}

// Submits what is queued, and waits until some request has all its bytes.
static request *await_whole(struct io_uring *ring) {
    for (;;) {
        struct io_uring_cqe *completion = NULL;
        int result = io_uring_submit(ring);
        result = result < 0 ? result : io_uring_wait_cqe(ring, &completion);
        if (result == -EINTR) {
            continue;
        }
        if (result < 0 || completion == NULL) {
            errx(1, "io_uring: %s", strerror(-result));
        }
        if (completion->res <= 0) {
            errx(1, "read: %s", completion->res == 0 ? "end of file" : strerror(-completion->res));
        }
        request *read = io_uring_cqe_get_data(completion);
        read->done_bytes += (size_t)completion->res;
        io_uring_cqe_seen(ring, completion);
        if (read->done_bytes >= read->source.size) {
            return read;
        }
        queue_rest(ring, read);
    }
}

static uint64_t read_mapped(const extent *columns, size_t count) {
    uint64_t sum = 0;
    for (const extent *column = columns; column < columns + count; column++) {
        void *bytes =
            mmap(NULL, column->size, PROT_READ, MAP_SHARED, column->fd, (off_t)column->offset);
        if (bytes == MAP_FAILED) {
            err(1, "mmap");
        }
        sum += sum_words(bytes, column->size);
    }
    return sum;
}

// Issues every column at once, each into memory of its own, and keeps them all, as a cache would.
static uint64_t read_whole(const extent *columns, size_t count, bool copies) {
    struct io_uring ring;
    open_ring(&ring);
    request reads[COLUMNS_MAX];
    for (size_t i = 0; i < count; i++) {
        reads[i] = (request){.source = columns[i], .buffer = map_fresh(columns[i].size)};
        queue_rest(&ring, &reads[i]);
    }
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        request *read = await_whole(&ring);
        size_t size = read->source.size;
        char *column = read->buffer;
        if (copies) {
            column = memcpy(map_fresh(size), read->buffer, size);
            munmap(read->buffer, size);
        }
        sum += sum_words(column, size);
    }
    io_uring_queue_exit(&ring);
    return sum;
}

// Queues the next chunk into the request's buffer and takes it off its column. False at the end.
static bool queue_chunk(struct io_uring *ring, request *read, extent **next, const extent *end) {
    extent *column = *next;
    if (column == end) {
        return false;
    }
    read->source = (extent){column->fd, column->offset, smaller(column->size, CHUNK_BYTES)};
    read->done_bytes = 0;
    column->offset += read->source.size;
    column->size -= read->source.size;
    *next += column->size == 0;
    queue_rest(ring, read);
    return true;
}

static uint64_t read_chunked(extent *columns, size_t count) {
    struct io_uring ring;
    open_ring(&ring);
    size_t arena_bytes = (size_t)CHUNKS_IN_FLIGHT * CHUNK_BYTES;
    char *arena = map_fresh(arena_bytes + HUGE_PAGE_BYTES);
    arena += -(uintptr_t)arena % HUGE_PAGE_BYTES;
    if (madvise(arena, arena_bytes, MADV_HUGEPAGE) != 0) {
        warn("no huge pages");
    }
    request reads[CHUNKS_IN_FLIGHT];
    extent *next = columns;
    size_t in_flight = 0;
    for (size_t i = 0; i < CHUNKS_IN_FLIGHT; i++) {
        reads[i].buffer = arena + i * CHUNK_BYTES;
        in_flight += queue_chunk(&ring, &reads[i], &next, columns + count);
    }
    uint64_t sum = 0;
    while (in_flight > 0) {
        request *read = await_whole(&ring);
        sum += sum_words(read->buffer, read->source.size);
        in_flight -= !queue_chunk(&ring, read, &next, columns + count);
    }
    io_uring_queue_exit(&ring);
    return sum;
}

static uint64_t parse_number(const char *text) {
    char *end = NULL;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0') {
        errx(2, "\"%s\" is not a number", text);
    }
    return value;
}

int main(int argc, char **argv) {
    if (argc < 5 || (argc - 2) % 3 != 0 || (argc - 2) / 3 > COLUMNS_MAX) {
        errx(2, "give a step, then FILE OFFSET LENGTH for each of 1 to %d columns", COLUMNS_MAX);
    }
    const char *step = argv[1];
    bool is_mapped = strcmp(step, "mmap") == 0;
    bool is_buffered = strcmp(step, "buffered") == 0;
    extent columns[COLUMNS_MAX];
    size_t count = 0;
    for (int i = 2; i < argc; i += 3) {
        int fd = open(argv[i], O_RDONLY | (is_mapped || is_buffered ? 0 : O_DIRECT));
        if (fd < 0) {
            err(1, "%s", argv[i]);
        }
        columns[count++] = (extent){fd, parse_number(argv[i + 1]), parse_number(argv[i + 2])};
    }

    uint64_t sum = 0;
    if (is_mapped) {
        sum = read_mapped(columns, count);
    } else if (is_buffered || strcmp(step, "direct") == 0) {
        sum = read_whole(columns, count, true);
    } else if (strcmp(step, "no-copy") == 0) {
        sum = read_whole(columns, count, false);
    } else if (strcmp(step, "chunked") == 0) {
        sum = read_chunked(columns, count);
    } else {
        errx(2, "the steps are mmap, buffered, direct, no-copy and chunked, not \"%s\"", step);
    }
    printf("%016" PRIx64 "\n", sum);
    return 0;
}
