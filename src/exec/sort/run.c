#include "exec/sort/run.h"

// Blocks are sized so that a merge can read from about this many runs at once.
#define BLOCKS_IN_MEMORY 512
#define BLOCK_BYTES_MIN (16 * HR_KIB)
#define BLOCK_BYTES_MAX HR_MIB
#define COLUMN_BYTES_MIN 512   // In a block, lest a very wide one hold little but headers.
#define COPY_OVERHEAD_BYTES 48 // Padding, and the hold on a dictionary.

void hr_sort_run_release(hr_sort_run *run) {
    while (run->first != NULL) {
        hr_batch *batch = run->first;
        run->first = batch->next;
        hr_batch_free(batch);
    }
    hr_memory *memory = run->extents.memory;
    hr_buffer_release(&run->extents);
    *run = hr_sort_run_make(memory);
}

void hr_sort_runs_release(hr_buffer *runs) {
    for (size_t i = 0; i < runs->size / sizeof(hr_sort_run); i++) {
        hr_sort_run_release((hr_sort_run *)runs->data + i);
    }
    hr_buffer_release(runs);
}

hr_sort_writer hr_sort_writer_make(const hr_exec_context *context, hr_spill *spill) {
    const size_t share =
        hr_grant_scale(context->memory, context->operator_bytes) / BLOCKS_IN_MEMORY;
    return (hr_sort_writer){.spill = spill,
                            .block_bytes = HR_MIN(HR_MAX(share, BLOCK_BYTES_MIN), BLOCK_BYTES_MAX),
                            .block_rows = 1,
                            .buffer = hr_buffer_make(context->memory)};
}

void hr_sort_writer_release(hr_sort_writer *writer) {
    hr_buffer_release(&writer->buffer);
}

size_t hr_new_dictionary_bytes(const hr_vector *vectors, const hr_vector *before, uint32_t count) {
    size_t size = 0;
    for (uint32_t i = 0; i < count; i++) {
        const hr_vector *vector = &vectors[i];
        const bool alike = before != NULL && before[i].encoding == vector->encoding;
        if (vector->encoding != HR_DICTIONARY) {
            size += hr_new_dictionary_bytes(vector->children, alike ? before[i].children : NULL,
                                            vector->child_count);
        } else if (!alike || before[i].dictionary != vector->dictionary) {
            size += sizeof(hr_dictionary) + vector->dictionary->arena.size_bytes;
        }
    }
    return size;
}

bool hr_sort_run_changes_dictionary(const hr_sort_run *run, const hr_chunk *chunk) {
    for (uint32_t i = 0; run->last != NULL && i < chunk->column_count; i++) {
        const hr_vector *before = &run->last->chunk.columns[i];
        if (before->encoding == HR_DICTIONARY && chunk->columns[i].encoding == HR_DICTIONARY &&
            before->dictionary != chunk->columns[i].dictionary) {
            return true;
        }
    }
    return false;
}

size_t hr_fixed_copy_bytes(const hr_vector *vector, uint32_t row_count) {
    const uint32_t count = vector->encoding == HR_CONSTANT ? 1 : row_count;
    return sizeof *vector + COPY_OVERHEAD_BYTES + (count * hr_vector_row_bytes(vector)) +
           (vector->validity == NULL ? 0 : hr_bits_size(count));
}

static hr_status copy_chunk(hr_memory *memory, const hr_chunk *chunk, hr_batch **out,
                            hr_error *err) {
    hr_batch *batch = *out = hr_batch_create(memory, err);
    if (batch == NULL) {
        return HR_NO_MEMORY;
    }
    size_t size = 0;
    for (uint32_t i = 0; i < chunk->column_count; i++) {
        size += hr_fixed_copy_bytes(&chunk->columns[i], chunk->rows.count);
    }
    hr_arena_expect(&batch->arena, size);
    const hr_status status = hr_batch_fill(batch, chunk, err);
    if (status != HR_OK) {
        hr_batch_free(batch);
    }
    return status;
}

static hr_status keep_chunk(hr_sort_run *run, const hr_chunk *chunk, hr_error *err) {
    hr_batch *batch = NULL;
    HR_TRY(copy_chunk(run->extents.memory, chunk, &batch, err));
    const size_t size = sizeof *batch + batch->arena.size_bytes;
    const hr_vector *before = run->last == NULL ? NULL : run->last->chunk.columns;
    run->loaded_bytes += size;
    run->held_bytes +=
        size + hr_new_dictionary_bytes(batch->chunk.columns, before, chunk->column_count);
    run->batch_count++;
    *(run->last == NULL ? &run->first : &run->last->next) = batch;
    run->last = batch;
    return HR_OK;
}

static hr_status write_chunk(hr_sort_run *run, hr_sort_writer *writer, const hr_chunk *chunk,
                             hr_error *err) {
    const size_t target_bytes =
        HR_MAX(writer->block_bytes, (size_t)chunk->column_count * COLUMN_BYTES_MIN);
    uint32_t index[HR_CHUNK_ROWS];
    for (uint32_t i = 0; i < chunk->rows.count; i++) {
        index[i] = hr_rows_at(chunk->rows, i);
    }
    for (uint32_t done = 0; done < chunk->rows.count;) {
        const uint32_t left = chunk->rows.count - done;
        const uint32_t count = (uint32_t)hr_divide_up(left, hr_divide_up(left, writer->block_rows));
        hr_chunk block = *chunk;
        block.rows =
            (hr_rows){.index = done == 0 ? chunk->rows.index : index + done, .count = count};
        size_t size = 0;
        HR_TRY(hr_spill_encode(&block, &writer->buffer, &size, err));
        writer->block_rows =
            (uint32_t)HR_MIN(hr_divide_up(count * target_bytes, size), HR_CHUNK_ROWS);
        if (size > 2 * target_bytes && count > 1) {
            continue; // The guess was far off, and the next is smaller.
        }
        hr_spill_extent extent;
        HR_TRY(hr_spill_write(run->spill, writer->buffer.data, writer->buffer.size, &extent, err));
        hr_buffer_append(&run->extents, &extent, sizeof extent);
        run->loaded_bytes += size;
        run->block_bytes = HR_MAX(run->block_bytes, size);
        done += count;
    }
    return hr_buffer_check(&run->extents, err);
}

hr_status hr_sort_run_append(hr_sort_run *run, hr_sort_writer *writer, const hr_chunk *chunk,
                             hr_error *err) {
    run->row_count += chunk->rows.count;
    return run->spill == NULL ? keep_chunk(run, chunk, err) : write_chunk(run, writer, chunk, err);
}

hr_status hr_sort_run_spill(hr_sort_run *run, hr_sort_writer *writer, hr_error *err) {
    if (run->spill != NULL) {
        return HR_OK;
    }
    run->spill = writer->spill;
    run->loaded_bytes = run->held_bytes = run->batch_count = 0;
    run->last = NULL;
    while (run->first != NULL) {
        hr_batch *batch = run->first;
        HR_TRY(write_chunk(run, writer, &batch->chunk, err));
        run->first = batch->next;
        hr_batch_free(batch);
    }
    return HR_OK;
}

hr_status hr_sort_run_take(hr_sort_run *run, hr_batch **out, hr_error *err) {
    *out = run->first;
    if (run->first != NULL) {
        run->first = run->first->next;
        return HR_OK;
    }
    const hr_spill_extent *extents = (const hr_spill_extent *)run->extents.data;
    const size_t count = run->extents.size / sizeof *extents;
    if (run->extents_read == count) {
        return HR_OK;
    }
    const hr_spill_extent extent = extents[run->extents_read++];
    if (run->extents_read < count) {
        hr_spill_prefetch(run->spill, extents[run->extents_read]);
    }
    HR_TRY(hr_spill_read_chunk(run->spill, extent, run->extents.memory, out, err));
    hr_spill_discard(run->spill, extent);
    return HR_OK;
}
