// compression.h: segments of strings, as LZ4 blocks on the disk.
//
// A segment keeps the bytes of strings as they are, since scans could not read them otherwise. On
// the disk they are compressed whole, and a load gives them back once for all scans.
#pragma once

#include "segment/packed.h"

// Sets *out, which lives in `arena`, to the compressed segment; or leaves it, if that would not
// save enough to pay for its reading.
HR_MUST_USE hr_status hr_disk_compress(hr_bytes segment, hr_arena *arena, hr_bytes *out,
                                       hr_error *err);
// Undoes that, for untrusted bytes, or fails with HR_CORRUPT. *out lives in `arena`, and is aligned
// as a segment.
HR_MUST_USE hr_status hr_disk_expand(hr_bytes stored, hr_arena *arena, hr_bytes *out,
                                     hr_error *err);
