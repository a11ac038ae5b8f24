// limits.h: the most that a file may claim. Each is far above real use, and is checked before any
// work or memory is spent on the claim. Types nest at most HR_TYPE_DEPTH_MAX deep.
#pragma once

#include "base/base.h"

// In one schema, nested fields included.
#define HR_IPC_FIELDS_MAX 1000000
// One message's flatbuffer, or the footer.
#define HR_IPC_METADATA_BYTES_MAX (256 * HR_MIB)
// A flatbuffer can point at one table many times, and so describe a vast schema in a few bytes.
// A decoded schema may be this many times the size of its flatbuffer, plus the allowance.
#define HR_IPC_SCHEMA_GROWTH_MAX 16
#define HR_IPC_SCHEMA_ALLOWANCE_BYTES HR_MIB
// Of a decimal, in either direction.
#define HR_IPC_SCALE_MAX 76
// Record batches, or dictionary batches, in one file.
#define HR_IPC_BATCHES_MAX 100000000
// In one batch or one nested array, and in one file.
#define HR_IPC_ROWS_MAX (INT64_C(1) << 48)
// What one compressed buffer may claim to decode to.
#define HR_IPC_DECODED_BYTES_MAX (INT64_C(1) << 40)
