// snappy.h: decompresses Snappy's raw format from untrusted bytes, without allocating.
//
// Most Parquet is compressed with Snappy, so this decides the speed of a first read. The library
// that distributions ship (1.1.9) is slow unless it is built for one CPU, and it would add the C++
// runtime to every start of the program. The format is only literals and copies.
#pragma once

#include "base/base.h"

// Returns false unless `stored` is valid and makes exactly `size_bytes`. It touches nothing outside
// the two.
bool hr_snappy_decompress(hr_bytes stored, void *out, size_t size_bytes);
