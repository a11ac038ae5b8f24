// repeats.c: the search is a query, so it spills, and reads only the key's columns. The new keys
// become a runtime filter, by which the scan of the table skips what its min/max rule out.
#include "ingest/commit/repeats.h"

#include <string.h>

#include "ingest/write/days.h"
#include "table/drift.h"
#include "table/member.h"

// ---- Finding ----

typedef struct {
    hr_member members[HR_KEY_COLUMNS_MAX];
    uint32_t count;
} key;

static hr_status find_key(const hr_table_settings *rules, hr_arena *arena, key *out,
                          hr_error *err) {
    hr_write_sort_key *names;
    uint32_t count;
    HR_TRY(hr_rules_parse_columns("--unique", rules->unique, arena, &names, &count, err));
    out->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (out->count == HR_KEY_COLUMNS_MAX) {
            return hr_fail(err, HR_INVALID_ARGUMENT, "--unique takes at most %d columns",
                           HR_KEY_COLUMNS_MAX);
        }
        if (!rules->has_days || strcmp(names[i].column, HR_DAY_KEY) != 0) {
            HR_TRY(hr_member_find(&rules->schema, names[i].column, "--unique",
                                  &out->members[out->count++], err));
        }
    }
    return out->count > 0 ? HR_OK
                          : hr_fail(err, HR_INVALID_ARGUMENT,
                                    "--unique holds within each day, so it needs another column");
}

hr_status hr_repeats_check_key(const hr_table_settings *rules, hr_arena *arena, hr_error *err) {
    key unused;
    return find_key(rules, arena, &unused, err);
}

// Sets *out if some part of `type` is a string in `joint`, and has more than one spelling as such.
static hr_status find_respelling(const hr_type *type, const hr_type *joint, hr_arena *arena,
                                 bool *out, hr_error *err) {
    type = hr_type_value(type);
    joint = hr_type_value(joint);
    if (joint->kind == HR_TYPE_STRING) {
        *out |=
            type->kind != HR_TYPE_STRING && type->kind != HR_TYPE_NULL && !hr_type_is_integer(type);
        return HR_OK;
    }
    uint32_t *places;
    HR_TRY(hr_drift_find_parts(type, joint, arena, &places, err));
    for (uint32_t i = 0; i < type->field_count; i++) {
        HR_TRY(
            find_respelling(type->fields[i].type, joint->fields[places[i]].type, arena, out, err));
    }
    return HR_OK;
}

hr_status hr_repeats_check_widening(const hr_table_settings *rules, const hr_schema *side,
                                    hr_arena *arena, hr_error *err) {
    hr_write_sort_key *names;
    uint32_t count;
    HR_TRY(hr_rules_parse_columns("--unique", rules->unique, arena, &names, &count, err));
    for (uint32_t i = 0; i < count; i++) {
        hr_member own;
        hr_member joint;
        hr_error absence;
        bool is_respelled = false;
        if (hr_member_find(side, names[i].column, "--unique", &own, &absence) == HR_OK &&
            hr_member_find(&rules->schema, names[i].column, "--unique", &joint, &absence) ==
                HR_OK) {
            HR_TRY(find_respelling(own.field->type, joint.field->type, arena, &is_respelled, err));
        }
        if (is_respelled) {
            return hr_fail(
                err, HR_INVALID_VALUE,
                "the unique key \"%.100s\" would go from %s to text, where one value has "
                "several spellings and its repeats would get in; give the new rows the "
                "table's type, with --type or a cast",
                names[i].column, hr_type_name(own.field->type).text);
        }
    }
    return HR_OK;
}

// As `rows."user"."id" AS k0, ...`.
static void select_key(const key *k, const hr_schema *schema, hr_buffer *sql) {
    for (uint32_t i = 0; i < k->count; i++) {
        const hr_member *member = &k->members[i];
        const hr_field *field = &schema->fields[member->column];
        hr_buffer_append_text(sql, i > 0 ? ", t." : "t.");
        hr_buffer_append_quoted(sql, hr_bytes_of(field->name), '"');
        for (uint32_t depth = 0; depth < member->depth; depth++) {
            field = &hr_type_value(field->type)->fields[member->places[depth]];
            hr_buffer_append_byte(sql, '.');
            hr_buffer_append_quoted(sql, hr_bytes_of(field->name), '"');
        }
        hr_buffer_printf(sql, " AS k%u", i);
    }
}

static void write_query(const key *k, const hr_schema *schema, bool is_within, hr_buffer *sql) {
    hr_buffer_append_text(sql, "SELECT n.place FROM (SELECT row_number() OVER () AS place, ");
    select_key(k, schema, sql);
    hr_buffer_append_text(sql, " FROM fresh t) n ");
    if (is_within) {
        for (uint32_t i = 0; i < k->count; i++) {
            hr_buffer_printf(sql, "%s k%u IS NOT NULL ", i > 0 ? "AND" : "WHERE", i);
        }
        hr_buffer_append_text(sql, "QUALIFY place > min(place) OVER (PARTITION BY k0");
        for (uint32_t i = 1; i < k->count; i++) {
            hr_buffer_printf(sql, ", k%u", i);
        }
        hr_buffer_append_byte(sql, ')');
    } else {
        hr_buffer_append_text(sql, "SEMI JOIN (SELECT ");
        select_key(k, schema, sql);
        hr_buffer_append_text(sql, " FROM known t) o ");
        for (uint32_t i = 0; i < k->count; i++) {
            hr_buffer_printf(sql, "%s n.k%u = o.k%u ", i > 0 ? "AND" : "ON", i, i);
        }
    }
    hr_buffer_append_byte(sql, '\0');
}

static hr_status mark_places(hr_feed *places, hr_repeats *out, hr_error *err) {
    for (;;) {
        const hr_chunk *chunk;
        HR_TRY(places->next(places, &chunk, err));
        if (chunk == NULL) {
            return HR_OK;
        }
        for (uint32_t i = 0; i < chunk->rows.count; i++) {
            const uint64_t place = (uint64_t)hr_feed_integer(chunk, i) - 1;
            HR_ASSERT(place < out->row_count);
            out->count += !hr_bit_get(out->bits, place);
            hr_bit_set(out->bits, place);
        }
    }
}

static hr_status run_query(hr_intake *intake, const key *k, const hr_schema *schema,
                           hr_provider *fresh, hr_provider *known, hr_repeats *out, hr_error *err) {
    const hr_named_table tables[] = {{.name = "fresh", .path = "", .provider = fresh},
                                     {.name = "known", .path = "", .provider = known}};
    hr_arena arena = hr_arena_make(intake->memory);
    hr_buffer sql = hr_buffer_make(intake->memory);
    write_query(k, schema, known == NULL, &sql);
    hr_feed *places;
    hr_status status = hr_buffer_check(&sql, err);
    if (status == HR_OK) {
        status = hr_sql_feed_open(intake, (hr_sql_context){0}, tables, known != NULL ? 2 : 1,
                                  sql.data, 0, &arena, &places, err);
    }
    if (status == HR_OK) {
        status = mark_places(places, out, err);
        places->close(places);
    }
    hr_buffer_release(&sql);
    hr_arena_release(&arena);
    if (status != HR_OK) {
        err->position = -1; // The SQL is our own.
    }
    return status;
}

hr_status hr_repeats_find(hr_intake *intake, const hr_table_settings *rules, hr_provider *fresh,
                          uint64_t row_count, hr_provider *known, hr_arena *arena, hr_repeats *out,
                          hr_error *err) {
    key k;
    HR_TRY(find_key(rules, arena, &k, err));
    *out = (hr_repeats){HR_NEW(arena, uint8_t, hr_bits_size(row_count), err), row_count, 0};
    if (out->bits == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(run_query(intake, &k, &rules->schema, fresh, NULL, out, err));
    return known != NULL ? run_query(intake, &k, &rules->schema, fresh, known, out, err) : HR_OK;
}

// ---- Leaving out ----

typedef struct {
    hr_feed feed;
    hr_feed *source;
    const hr_repeats *repeats;
    uint64_t seen_rows;
    hr_arena scratch;
    hr_chunk chunk;
} sieve;

static hr_status keep_rows(sieve *self, const hr_chunk *chunk, hr_error *err) {
    hr_arena_reset(&self->scratch);
    uint32_t *index = HR_NEW(&self->scratch, uint32_t, chunk->rows.count, err);
    hr_vector *columns = HR_NEW(&self->scratch, hr_vector, chunk->column_count, err);
    if (index == NULL || columns == NULL) {
        return HR_NO_MEMORY;
    }
    HR_ASSERT(self->seen_rows + chunk->rows.count <= self->repeats->row_count);
    uint32_t count = 0;
    for (uint32_t row = 0; row < chunk->rows.count; row++) {
        index[count] = row;
        count += !hr_bit_get(self->repeats->bits, self->seen_rows++);
    }
    const hr_rows kept = {count < chunk->rows.count ? index : NULL, count};
    for (uint32_t i = 0; i < chunk->column_count && count > 0; i++) {
        HR_TRY(hr_vector_gather(&chunk->columns[i], kept, &self->scratch, &columns[i], err));
    }
    self->chunk = (hr_chunk){columns, chunk->column_count, count, hr_rows_all(count)};
    return HR_OK;
}

static hr_status next(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    sieve *self = HR_CONTAINER_OF(feed, sieve, feed);
    do {
        HR_TRY(self->source->next(self->source, chunk, err));
        if (*chunk == NULL) {
            return HR_OK;
        }
        HR_TRY(keep_rows(self, *chunk, err));
    } while (self->chunk.length == 0);
    *chunk = &self->chunk;
    return HR_OK;
}

static void close_sieve(hr_feed *feed) {
    sieve *self = HR_CONTAINER_OF(feed, sieve, feed);
    hr_arena_release(&self->scratch);
    self->source->close(self->source);
}

hr_status hr_repeats_leave_out(const hr_repeats *repeats, hr_arena *arena, hr_feed **feed,
                               hr_error *err) {
    if (repeats->count == 0) {
        return HR_OK;
    }
    sieve *self = HR_NEW(arena, sieve, 1, err);
    if (self == NULL) {
        (*feed)->close(*feed);
        return HR_NO_MEMORY;
    }
    *self = (sieve){.feed = {.schema = (*feed)->schema, .next = next, .close = close_sieve},
                    .source = *feed,
                    .repeats = repeats,
                    .scratch = hr_arena_make(arena->memory)};
    *feed = &self->feed;
    return HR_OK;
}
