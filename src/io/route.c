// How each range of data comes, and the route that copies it from the page cache.
#include "base/clock.h"
#include "io/mapped.h"
#include "io/page_cache.h"
#include "io/state.h"

// Learns before the first read whether direct reads work, so that the path is reported truly.
static hr_status try_direct(hr_io_file *file, hr_error *err) {
    if (file->direct_tried) {
        return HR_OK;
    }
    hr_access access = HR_ACCESS_DIRECT;
    hr_descriptor *descriptor = NULL;
    HR_TRY(hr_io_file_report(file, hr_io_file_borrow_best(file, &access, &descriptor), err));
    hr_descriptor_return(descriptor);
    file->direct_tried = true;
    return HR_OK;
}

hr_status hr_io_file_route(hr_io_file *file, uint64_t offset, size_t size_bytes, hr_route *route,
                           hr_error *err) {
    HR_TRY(hr_io_file_check_range(file, offset, size_bytes, err));
    *route = HR_ROUTE_COPY;
    if (size_bytes == 0 || file->adopted) {
        return HR_OK;
    }
    if (file->is_remote) {
        *route = HR_ROUTE_SUBMIT;
        return HR_OK;
    }
    if (file->io->method == HR_IO_MMAP) {
        bool mapped = false;
        HR_TRY(hr_mapped_open(file, &mapped, err));
        hr_mapped_read_ahead(file, offset, size_bytes);
        *route = mapped ? HR_ROUTE_LEND : HR_ROUTE_COPY;
        return HR_OK;
    }
    if (file->io->method == HR_IO_AUTO && hr_page_cache_holds(file, offset, size_bytes)) {
        return HR_OK;
    }
    *route = HR_ROUTE_SUBMIT;
    return try_direct(file, err);
}

hr_status hr_io_file_copy(hr_io_file *file, uint64_t offset, size_t size_bytes, void *into,
                          hr_activity *activity, hr_error *err) {
    HR_TRY(hr_io_file_check_range(file, offset, size_bytes, err));
    if (size_bytes == 0) {
        return HR_OK;
    }
    hr_piece piece = {.file = file,
                      .offset = offset,
                      .size_bytes = size_bytes,
                      .into = into,
                      .access = HR_ACCESS_BUFFERED};
    hr_trace *const trace = file->io->trace;
    const uint64_t start_ns = trace != NULL ? hr_clock_ns() : 0;
    hr_piece_read(&piece);
    if (trace != NULL) {
        hr_trace_add(trace, HR_EVENT_COPY, start_ns, activity != NULL ? activity->id : 0, offset,
                     size_bytes, hr_io_file_path(file));
    }
    const bool by_choice = file->io->method == HR_IO_AUTO && !file->adopted;
    hr_mapped_count(file, activity, by_choice ? HR_PATH_PAGE_CACHE : HR_PATH_BUFFERED, size_bytes);
    return hr_io_file_conclude(file, piece.failure, err);
}

hr_status hr_read_check(const hr_read *read, hr_error *err) {
    hr_page_cache_undo_probe(read->file, read->offset);
    return hr_io_file_conclude(read->file, read->failure, err);
}

void hr_read_inherit(hr_read *read, const hr_read *part) {
    if (read->failure == 0) {
        read->failure = part != NULL ? part->failure : HR_FAILURE_CANCELLED;
    }
}
