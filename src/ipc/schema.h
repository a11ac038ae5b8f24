// schema.h: decodes a Schema flatbuffer, and works out what it demands of batches.
#pragma once

#include "ipc/flat_reader.h"
#include "ipc/metadata.h"

// The nodes and buffers that a batch of some columns must have. Cursors here leave out the data
// buffers of views.
typedef struct {
    const hr_ipc_cursor *columns;
    uint32_t column_count;
    hr_ipc_cursor end;
    // The unions and run-end arrays, in order. V4 gives each a validity buffer, and V5 none.
    const hr_ipc_cursor *v4_validities;
    uint32_t v4_validity_count;
} hr_ipc_shape;

typedef struct {
    int64_t id;
    const hr_type *value_type;
    hr_ipc_shape shape;
} hr_ipc_dictionary;

typedef struct {
    hr_schema schema; // Fields keep their metadata. That of the schema as a whole is left out.
    hr_ipc_shape shape;
    const hr_ipc_dictionary *dictionaries; // One for each id, in order of id.
    uint32_t dictionary_count;
} hr_ipc_schema;

// *out lives in `arena`, and borrows nothing. Names are valid UTF-8.
HR_MUST_USE hr_status hr_ipc_schema_decode(const hr_flat_table *table, hr_arena *arena,
                                           hr_ipc_schema *out, hr_error *err);

// Alike in every detail, field metadata and dictionary ids included.
bool hr_ipc_schema_identical(const hr_ipc_schema *a, const hr_ipc_schema *b);

// NULL if no field has that id.
const hr_ipc_dictionary *hr_ipc_schema_dictionary(const hr_ipc_schema *schema, int64_t id);
