// sniff.h: tells from its first bytes what a file is. A name's ending proves nothing.
#pragma once

#include "base/error.h"

#define HR_SNIFF_BYTES 512

typedef enum { HR_IPC_FILE, HR_IPC_STREAM } hr_ipc_container;

// `head` is the first HR_SNIFF_BYTES of the file, or all of it. For anything but Arrow IPC this
// fails with a message that says what the file is and what to do.
HR_MUST_USE hr_status hr_ipc_sniff(hr_bytes head, uint64_t file_bytes, hr_ipc_container *out,
                                   hr_error *err);
