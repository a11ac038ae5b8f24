#include "io/piece.h"

#include <errno.h>
#include <unistd.h>

#include "io/state.h"

#define STALLS_MAX 100

hr_descriptor *hr_piece_borrow(hr_piece *piece) {
    hr_descriptor *descriptor = NULL;
    piece->failure = piece->access == HR_ACCESS_DIRECT
                         ? hr_io_file_borrow_best(piece->file, &piece->access, &descriptor)
                         : hr_io_file_borrow(piece->file, piece->access, &descriptor);
    return piece->failure == 0 ? descriptor : NULL;
}

static int64_t inject_fault(hr_io *io, int64_t result) {
    if (hr_fault_strikes(&io->faults[HR_READ_FAULT_ERROR])) {
        return -EIO;
    }
    if (hr_fault_strikes(&io->faults[HR_READ_FAULT_END])) {
        return 0;
    }
    if (hr_fault_strikes(&io->faults[HR_READ_FAULT_RETRY])) {
        return -EINTR;
    }
    if (hr_fault_strikes(&io->faults[HR_READ_FAULT_SHORT]) && result > 0) {
        return result - result / 2;
    }
    return result;
}

// Returns whether the piece has now failed.
static bool stall(hr_piece *piece, int failure) {
    if (++piece->stall_count == STALLS_MAX) {
        piece->failure = failure;
    }
    return piece->failure != 0;
}

static bool advance_by(hr_piece *piece, size_t size_bytes) {
    size_t done_bytes = piece->done_bytes + size_bytes;
    if (done_bytes >= hr_piece_wanted_bytes(piece)) {
        piece->done_bytes = done_bytes;
        return true;
    }
    if (piece->access == HR_ACCESS_DIRECT) {
        done_bytes = hr_align_down(done_bytes, HR_PAGE_BYTES);
    }
    if (done_bytes == piece->done_bytes) {
        return stall(piece, HR_FAILURE_ENDED);
    }
    piece->done_bytes = done_bytes;
    piece->stall_count = 0;
    return false;
}

bool hr_piece_advance(hr_piece *piece, int64_t result) {
    result = inject_fault(piece->file->io, result);
    if (result > 0) {
        return advance_by(piece, (size_t)result);
    }
    if (result == -EINTR || result == -EAGAIN) {
        return stall(piece, (int)-result);
    }
    // Some file systems accept O_DIRECT and then refuse the reads, or want a coarser alignment.
    if (result == -EINVAL && piece->access == HR_ACCESS_DIRECT) {
        if (hr_io_file_fall_back(piece->file)) {
            return false;
        }
        piece->failure = HR_FAILURE_NOT_DIRECT;
        return true;
    }
    piece->failure = result == 0 ? HR_FAILURE_ENDED : (int)-result;
    return true;
}

void hr_piece_read(hr_piece *piece) {
    for (bool ended = false; !ended;) {
        hr_descriptor *const descriptor = hr_piece_borrow(piece);
        if (descriptor == NULL) {
            return;
        }
        const size_t done_bytes = piece->done_bytes;
        const ssize_t count =
            pread(descriptor->number, piece->into + done_bytes, piece->size_bytes - done_bytes,
                  (off_t)(piece->offset + done_bytes));
        const int64_t result = count < 0 ? -errno : count;
        hr_descriptor_return(descriptor);
        ended = hr_piece_advance(piece, result);
    }
}
