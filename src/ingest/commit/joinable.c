#include "ingest/commit/joinable.h"

#include "expr/cast.h"
#include "expr/evaluator.h"
#include "ingest/commit/reading.h"
#include "table/drift.h"
#include "text/calendar.h"

#define NANOSECONDS_PER_MICROSECOND 1000

typedef struct {
    hr_feed feed;
    hr_feed *source;
    hr_intake *intake;
    const char *name;
    hr_arena arena;
    hr_arena scratch; // For one chunk.
    hr_evaluator *evaluator;
    hr_schema schema;
    const hr_expr **casts; // How a scan will widen each column; NULL where that cannot fail.
    hr_chunk chunk;
} joinable;

static bool is_in_nanoseconds(const hr_type *type) {
    return type->kind == HR_TYPE_TIMESTAMP && type->unit == HR_UNIT_NANO;
}

// ---- Widening ----

// Sets *out if the type has a value that `joint`, to which it was widened, does not.
static hr_status find_risk(const hr_type *type, const hr_type *joint, hr_arena *arena, bool *out,
                           hr_error *err) {
    type = hr_type_value(type);
    joint = hr_type_value(joint);
    if (joint->kind == HR_TYPE_STRING) {
        return HR_OK;
    }
    *out |= hr_cast_lossless_routine(type, joint).row != NULL ||
            (is_in_nanoseconds(joint) && !is_in_nanoseconds(type) && type->kind != HR_TYPE_NULL);
    uint32_t *places;
    HR_TRY(hr_drift_find_parts(type, joint, arena, &places, err));
    for (uint32_t i = 0; i < type->field_count; i++) {
        HR_TRY(find_risk(type->fields[i].type, joint->fields[places[i]].type, arena, out, err));
    }
    return HR_OK;
}

// The cast of `field` to what joins `known` and `added`. *out is NULL if it cannot fail; or if the
// two conflict, which is hr_shape_check's to refuse.
static hr_status make_cast(const hr_field *field, const hr_field *known, const hr_field *added,
                           hr_arena *arena, const hr_expr **out, hr_error *err) {
    hr_field joint = *known;
    bool conflict;
    bool is_risky = false;
    *out = NULL;
    HR_TRY(hr_drift_join_or_text(&joint, added, arena, &conflict, err));
    if (!conflict) {
        HR_TRY(find_risk(field->type, joint.type, arena, &is_risky, err));
    }
    if (!is_risky) {
        return HR_OK;
    }
    hr_expr_builder builder = {.arena = arena, .err = err};
    *out = hr_expr_cast_as(&builder, hr_expr_column(&builder, 0, field->name, field->type, -1),
                           hr_type_value(joint.type), HR_CAST_LOSSLESS, -1);
    return *out != NULL ? HR_OK : err->status;
}

static hr_status try_cast(joinable *self, const hr_expr *cast, const hr_chunk *chunk,
                          uint32_t column, hr_error *err) {
    const hr_chunk input = {&chunk->columns[column], 1, chunk->length, chunk->rows};
    hr_vector unused;
    hr_evaluator_reset(self->evaluator);
    return hr_evaluate(self->evaluator, cast, &input, &unused, err);
}

// ---- Cutting nanoseconds, at any depth ----

static hr_status cut_type(const hr_type **type, hr_arena *arena, hr_error *err) {
    const hr_type *value = hr_type_value(*type);
    hr_type *cut = HR_NEW(arena, hr_type, 1, err);
    hr_field *fields = HR_NEW(arena, hr_field, value->field_count, err);
    if (cut == NULL || fields == NULL) {
        return HR_NO_MEMORY;
    }
    *cut = *value;
    cut->fields = value->field_count > 0 ? fields : NULL;
    bool has_changed = is_in_nanoseconds(value);
    cut->unit = has_changed ? HR_UNIT_MICRO : cut->unit;
    for (uint32_t i = 0; i < value->field_count; i++) {
        fields[i] = value->fields[i];
        HR_TRY(cut_type(&fields[i].type, arena, err));
        has_changed |= fields[i].type != value->fields[i].type;
    }
    *type = has_changed ? cut : *type;
    return HR_OK;
}

// `cut` is what cut_type made of `type`. A cast would round, and so move a time to the next day.
static hr_status cut_values(const hr_type *type, const hr_type *cut, hr_vector *vector,
                            hr_arena *arena, hr_error *err) {
    if (type == cut) {
        return HR_OK;
    }
    type = hr_type_value(type);
    HR_TRY(hr_vector_flatten(vector, hr_rows_all(vector->length), arena, vector, err));
    if (is_in_nanoseconds(type)) {
        int64_t *times = HR_NEW(arena, int64_t, vector->length, err);
        for (uint32_t row = 0; times != NULL && row < vector->length; row++) {
            times[row] =
                hr_floor_divide(((const int64_t *)vector->data)[row], NANOSECONDS_PER_MICROSECOND);
        }
        vector->data = times;
        return times != NULL ? HR_OK : HR_NO_MEMORY;
    }
    hr_vector *children = HR_NEW(arena, hr_vector, vector->child_count, err);
    if (children == NULL) {
        return HR_NO_MEMORY;
    }
    for (uint32_t i = 0; i < vector->child_count; i++) {
        children[i] = vector->children[i];
        HR_TRY(cut_values(type->fields[i].type, cut->fields[i].type, &children[i], arena, err));
    }
    vector->children = children;
    return HR_OK;
}

// ---- The table's side ----

static hr_status scan(joinable *self, hr_feed *column, const hr_field *added, hr_error *err) {
    // A query may find another type for the column than the shape, which reads only some files.
    const hr_schema *schema = hr_schema_copy(&self->arena, column->schema, err);
    if (schema == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_expr *cast;
    HR_TRY(make_cast(schema->fields, schema->fields, added, &self->arena, &cast, err));
    while (cast != NULL) {
        const hr_chunk *chunk;
        HR_TRY(hr_activity_check(self->intake->activity, err));
        HR_TRY(column->next(column, &chunk, err));
        if (chunk == NULL) {
            break;
        }
        HR_TRY(try_cast(self, cast, chunk, 0, err));
    }
    return HR_OK;
}

static hr_status open_column(hr_intake *intake, const char *name, hr_arena *arena, hr_feed **out,
                             hr_error *err) {
    hr_file_set *files = HR_NEW(arena, hr_file_set, 1, err);
    hr_named_table table = {.name = "t", .path = ""};
    HR_TRY(files != NULL ? hr_file_set_list(intake, NULL, "", &intake->rules, arena, files, err)
                         : HR_NO_MEMORY);
    HR_TRY(hr_file_set_choose(files, NULL, arena, &table.provider, err));
    hr_buffer text = hr_buffer_make(arena->memory);
    hr_buffer_append_text(&text, "SELECT t.");
    hr_buffer_append_quoted(&text, hr_bytes_of(name), '"');
    hr_buffer_append_text(&text, " FROM t");
    const char *sql = hr_buffer_move_text(&text, arena, err);
    return sql != NULL
               ? hr_sql_feed_open(intake, (hr_sql_context){0}, &table, 1, sql, 0, arena, out, err)
               : HR_NO_MEMORY;
}

// HR_INVALID_VALUE if `added` gives the column a type that lacks one of its values. It is read only
// if that may be, so about once in a table's life.
static hr_status check_table(joinable *self, const hr_field *known, const hr_field *added,
                             hr_error *err) {
    const hr_expr *cast;
    HR_TRY(make_cast(known, known, added, &self->arena, &cast, err));
    if (cast == NULL) {
        return HR_OK;
    }
    hr_feed *column;
    hr_arena arena = hr_arena_make(self->intake->memory);
    hr_status status = open_column(self->intake, known->name, &arena, &column, err);
    if (status == HR_OK) {
        status = scan(self, column, added, err);
        column->close(column);
    }
    hr_arena_release(&arena);
    if (status != HR_OK) {
        err->position = -1; // The SQL is our own.
    }
    return status;
}

// ---- The feed ----

static hr_status plan_column(joinable *self, const hr_field *known, hr_field *added,
                             const hr_expr **cast, hr_error *err) {
    const hr_type *given = added->type;
    hr_status status = check_table(self, known, added, err);
    if (status == HR_INVALID_VALUE) {
        HR_TRY(cut_type(&added->type, &self->arena, err));
        status = added->type != given ? check_table(self, known, added, err) : status;
    }
    if (status == HR_INVALID_VALUE) {
        hr_error_prefix(err,
                        "%s: as %s, column \"%.100s\" would leave a value of the table unreadable; "
                        "give it another type, such as a decimal, with --type or a cast",
                        self->name, hr_type_name(added->type).text, added->name);
    }
    HR_TRY(status);
    if (added->type != given) {
        hr_intake_note(self->intake,
                       "%s: column \"%.100s\" is cut to microseconds, since the table has a time "
                       "there that nanoseconds do not reach",
                       self->name, added->name);
    }
    return make_cast(added, known, added, &self->arena, cast, err);
}

static hr_status plan(joinable *self, hr_error *err) {
    const hr_schema *table = &self->intake->shape.schema;
    hr_evaluator_close(self->evaluator); // It remembers the last plan's types.
    self->evaluator = NULL;
    HR_TRY(hr_evaluator_open(self->arena.memory, &self->evaluator, err));
    self->schema = *self->source->schema;
    const uint32_t count = self->schema.field_count;
    hr_field *fields = HR_NEW(&self->arena, hr_field, count, err);
    uint32_t *places = HR_NEW(&self->arena, uint32_t, count, err);
    self->casts = HR_NEW(&self->arena, const hr_expr *, count, err);
    if (fields == NULL || places == NULL || self->casts == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_drift_match(table->fields, table->field_count, self->schema.fields, count,
                          self->arena.memory, places, err));
    for (uint32_t i = 0; i < count; i++) {
        fields[i] = self->schema.fields[i];
        if (places[i] < table->field_count) {
            HR_TRY(plan_column(self, &table->fields[places[i]], &fields[i], &self->casts[i], err));
        }
    }
    self->schema.fields = fields;
    return HR_OK;
}

// `values` is in the feed's chunk.
static hr_status take_column(joinable *self, uint32_t column, hr_vector *values, hr_error *err) {
    const hr_field *field = &self->schema.fields[column];
    const hr_expr *cast = self->casts[column];
    HR_TRY(cut_values(self->source->schema->fields[column].type, field->type, values,
                      &self->scratch, err));
    const hr_status status = cast != NULL ? try_cast(self, cast, &self->chunk, column, err) : HR_OK;
    if (status == HR_INVALID_VALUE) {
        hr_error_prefix(err,
                        "%s: a value in column \"%.100s\" could not be read beside the table's; "
                        "make it null, or start another table",
                        self->name, field->name);
    }
    return status;
}

static hr_status next(hr_feed *feed, const hr_chunk **chunk, hr_error *err) {
    joinable *self = HR_CONTAINER_OF(feed, joinable, feed);
    const hr_status status = self->source->next(self->source, chunk, err);
    feed->outgrew_schema = self->source->outgrew_schema;
    if (status != HR_OK || *chunk == NULL) {
        return status;
    }
    hr_arena_reset(&self->scratch);
    self->chunk = **chunk;
    hr_vector *columns = HR_NEW(&self->scratch, hr_vector, self->chunk.column_count, err);
    if (columns == NULL) {
        return HR_NO_MEMORY;
    }
    self->chunk.columns = columns;
    for (uint32_t i = 0; i < self->chunk.column_count; i++) {
        columns[i] = (*chunk)->columns[i];
        HR_TRY(take_column(self, i, &columns[i], err));
    }
    *chunk = &self->chunk;
    return HR_OK;
}

static hr_status rewind_feed(hr_feed *feed, hr_error *err) {
    joinable *self = HR_CONTAINER_OF(feed, joinable, feed);
    feed->outgrew_schema = false;
    HR_TRY(self->source->rewind(self->source, err));
    return plan(self, err);
}

static void close_feed(hr_feed *feed) {
    joinable *self = HR_CONTAINER_OF(feed, joinable, feed);
    hr_evaluator_close(self->evaluator);
    self->source->close(self->source);
    hr_arena_release(&self->scratch);
    hr_arena_release(&self->arena);
    hr_free(self->intake->memory, self, sizeof *self);
}

hr_status hr_joinable_open(hr_intake *intake, const char *name, hr_feed *source, hr_feed **out,
                           hr_error *err) {
    *out = source;
    if (!intake->shape.has_files) {
        return HR_OK;
    }
    joinable *self = hr_alloc(intake->memory, sizeof *self, err);
    if (self == NULL) {
        source->close(source);
        return HR_NO_MEMORY;
    }
    *self = (joinable){.feed = {.schema = &self->schema,
                                .next = next,
                                .rewind = source->rewind != NULL ? rewind_feed : NULL,
                                .close = close_feed},
                       .source = source,
                       .intake = intake,
                       .name = name,
                       .arena = hr_arena_make(intake->memory),
                       .scratch = hr_arena_make(intake->memory)};
    *out = &self->feed;
    const hr_status status = plan(self, err);
    if (status != HR_OK) {
        close_feed(&self->feed);
    }
    return status;
}

// ---- After another run's commit ----

static hr_status recheck(const hr_schema *table, const hr_schema *schema, bool has_changed,
                         hr_arena *arena, hr_error *err) {
    uint32_t *places = HR_NEW(arena, uint32_t, schema->field_count, err);
    if (places == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_drift_match(table->fields, table->field_count, schema->fields, schema->field_count,
                          arena->memory, places, err));
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_field *added = &schema->fields[i];
        const hr_expr *theirs = NULL;
        const hr_expr *ours = NULL;
        if (places[i] < table->field_count) {
            const hr_field *known = &table->fields[places[i]];
            HR_TRY(make_cast(known, known, added, arena, &theirs, err));
            HR_TRY(make_cast(added, known, added, arena, &ours, err));
        }
        if (theirs != NULL || (ours != NULL && has_changed)) {
            return hr_fail(err, HR_BUSY,
                           "another ingest has just added to the table, where column \"%.100s\" "
                           "has another type than here; nothing was added, so run this again",
                           added->name);
        }
    }
    return HR_OK;
}

hr_status hr_joinable_recheck(const hr_intake *intake, const hr_schema *schema, uint32_t old_tag,
                              hr_error *err) {
    const hr_schema *table = &intake->shape.schema;
    hr_arena arena = hr_arena_make(intake->memory);
    const hr_status status = recheck(table, schema, hr_shape_tag(table) != old_tag, &arena, err);
    hr_arena_release(&arena);
    return status;
}
