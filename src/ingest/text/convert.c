// A column's cells into a vector. Each type has a loop for its usual spelling, which leaves any
// other cell to take_slowly. Both note what they see in the column's evidence.
#include "ingest/text/labels.h"
#include "ingest/text/parser.h"
#include "text/quick.h"

#define SCALAR_FAMILIES (HR_RAW_FAMILIES & ~(hr_raw_traits)(HR_RAW_OBJECT | HR_RAW_ARRAY))
#define ESCAPED_BYTES_MAX 256 // No longer string with escapes is a number or a time.

typedef struct {
    hr_raw_parser *parser;
    hr_raw_column *column;
    hr_raw_spelling spelling;
    const hr_type *type; // The plan's, or the null type.
    uint32_t length;
    size_t value_bytes;
    char *values; // NULL if the type has none that take_slowly could write.
    uint8_t *validity;
    bool has_null;
    bool was_text;     // Before this chunk.
    int64_t text_lead; // How many more of the cells that were examined are text than are not.
} job;

static void set_null(job *self, uint32_t row) {
    hr_bit_clear(self->validity, row);
    self->has_null = true;
    if (self->values != NULL) {
        memset(self->values + row * self->value_bytes, 0, self->value_bytes);
    }
}

static void learn(hr_raw_column *column, hr_raw_traits traits, hr_raw_cell cell) {
    const hr_raw_traits fresh = traits & ~column->evidence.traits;
    for (uint32_t i = 0; i < HR_RAW_WITNESSED_TRAITS; i++) {
        column->firsts[i] = (fresh >> i & 1) != 0 ? cell : column->firsts[i];
    }
    column->evidence.traits |= traits;
}

static void learn_digits(hr_raw_column *column, uint32_t whole_digits, uint32_t fraction_digits) {
    hr_raw_evidence *evidence = &column->evidence;
    evidence->whole_digits = HR_MAX(evidence->whole_digits, whole_digits);
    evidence->fraction_digits = HR_MAX(evidence->fraction_digits, fraction_digits);
}

// ---- Any one cell ----

static void read_cell(const job *self, hr_raw_cell cell, hr_raw_value *out) {
    const hr_raw_column *column = self->column;
    char room[ESCAPED_BYTES_MAX];
    out->traits = cell.form == HR_RAW_CELL_OBJECT  ? HR_RAW_OBJECT
                  : cell.form == HR_RAW_CELL_ARRAY ? HR_RAW_ARRAY
                                                   : HR_RAW_TEXT;
    if (out->traits != HR_RAW_TEXT || (hr_raw_cell_needs_room(cell) && cell.size > sizeof room)) {
        return;
    }
    const hr_bytes text = hr_raw_cell_text(self->parser, cell, room);
    const bool is_string = cell.form == HR_RAW_CELL_STRING || cell.form == HR_RAW_CELL_ESCAPED;
    const hr_type *given = column->forced != NULL ? column->forced : column->preferred;
    if (is_string && given == NULL && !column->is_time) {
        // JSON has no other way to write a time, but a number in quotes is meant as a string.
        if (!hr_raw_read_moment(text, &self->spelling, column->reading, out)) {
            out->traits = HR_RAW_TEXT;
        }
    } else if (given != NULL && given->kind == HR_TYPE_BOOL && hr_text_to_bool(text, &out->truth)) {
        out->traits = HR_RAW_BOOL;
    } else {
        hr_raw_read_value(text, &self->spelling, column->reading, out);
        // JSON has a null of its own, so "NA" is a value, as it is where no table gives the type.
        if (out->traits == HR_RAW_BLANK && is_string && self->spelling.is_json &&
            column->forced == NULL && !column->needs_time) {
            out->traits = HR_RAW_TEXT;
        }
    }
}

static hr_raw_traits family_of(const hr_type *type) {
    switch (type->kind) {
    case HR_TYPE_BOOL:
        return HR_RAW_BOOL;
    case HR_TYPE_STRUCT:
        return HR_RAW_OBJECT;
    case HR_TYPE_LIST:
        return HR_RAW_ARRAY;
    case HR_TYPE_TIME:
        return HR_RAW_CLOCK;
    default:
        return hr_type_is_numeric(type) ? HR_RAW_NUMBER : HR_RAW_INSTANT;
    }
}

// What is wrong with the value in this column, to be followed by the type's name if *type is set;
// or NULL. A value that does not fit the table's type gets HR_RAW_MISFIT, or becomes text if it is
// of another kind.
static const char *object_to(const job *self, hr_raw_value *value, const hr_type **type) {
    const hr_raw_column *column = self->column;
    const hr_raw_date_order order = self->spelling.options->date_order;
    const hr_raw_traits traits = value->traits;
    hr_i128 unused;
    if (traits == HR_RAW_BLANK) {
        return NULL;
    }
    if ((traits & (order == HR_RAW_DAY_FIRST ? HR_RAW_MONTH_LEADS : HR_RAW_DAY_LEADS)) != 0 &&
        order != HR_RAW_ANY_ORDER) {
        return "is not a date in the order that --date-order gives";
    }
    if (column->needs_time && (traits & HR_RAW_INSTANT) == 0) {
        return (traits & HR_RAW_NUMBER) != 0
                   ? "is a number whose size does not tell what time it is; give --epoch-unit s, "
                     "ms, us, ns or excel, or --time-format"
                   : "is not a date or a time; if it is one, give --time-format or --date-order";
    }
    *type = column->forced != NULL ? column->forced : column->preferred;
    if (column->forced != NULL) {
        if (hr_raw_store_value(value, *type, &unused)) {
            return NULL;
        }
        return (traits & HR_RAW_MARK_UNSURE) != 0 ? "needs --decimal, or else does not fit "
                                                  : "does not fit ";
    }
    if (*type == NULL) {
        return NULL;
    }
    // A table may hold versions as numbers, but cannot tell 1.10 from 1.1.
    const bool is_altered_version = column->is_version && !self->spelling.is_json &&
                                    (traits & HR_RAW_FRACTION) != 0 && value->fraction_digits > 1 &&
                                    value->number[value->number_size - 1] == '0';
    if ((traits & family_of(*type)) == 0 || (traits & HR_RAW_CODE) != 0 || is_altered_version) {
        value->traits = HR_RAW_TEXT;
        return NULL;
    }
    // How an unsure number is read may change, but whether it fits must not.
    const bool fits = (*type)->kind == HR_TYPE_FLOAT64
                          ? (traits & HR_RAW_PAST_DOUBLE) == 0
                          : hr_type_is_nested(*type) || ((traits & HR_RAW_MARK_UNSURE) == 0 &&
                                                         hr_raw_store_value(value, *type, &unused));
    value->traits |= fits ? 0 : HR_RAW_MISFIT;
    return NULL;
}

// Returns the traits of a cell that is not null, or 0 if it makes its row bad.
static hr_raw_traits examine(job *self, hr_raw_cell cell, hr_raw_value *value) {
    hr_raw_parser *parser = self->parser;
    read_cell(self, cell, value);
    const hr_type *type = NULL;
    const char *objection = object_to(self, value, &type);
    if (objection != NULL) {
        hr_raw_reject_row(parser, hr_raw_row_of(parser, cell), "\"%s\" in column \"%s\" %s%s",
                          hr_raw_show((hr_bytes){parser->text.data + cell.offset, cell.size}).text,
                          hr_raw_column_path(self->column).text, objection,
                          type != NULL ? hr_type_name(type).text : "");
        return 0;
    }
    learn(self->column, value->traits, cell);
    self->text_lead += value->traits == HR_RAW_TEXT ? 1 : -1;
    if ((value->traits & HR_RAW_NUMBER) != 0) {
        learn_digits(self->column, value->whole_digits, value->fraction_digits);
    }
    return value->traits;
}

static __attribute__((noinline)) void take_slowly(job *self, uint32_t row) {
    const hr_raw_cell cell = self->column->cells[row];
    hr_raw_value value;
    const hr_raw_traits traits = self->was_text ? HR_RAW_TEXT : examine(self, cell, &value);
    if ((traits & HR_RAW_INSTANT) != 0 && self->column->reading.drops_nanoseconds) {
        value.nanoseconds -= value.nanoseconds % 1000;
    }
    if (traits == 0 || traits == HR_RAW_BLANK) {
        set_null(self, row);
    } else if (traits == HR_RAW_TEXT || self->values == NULL ||
               !hr_raw_store_value(&value, self->type, self->values + row * self->value_bytes)) {
        self->parser->yield.has_stray = true;
        set_null(self, row);
    }
}

// ---- The usual spellings ----

typedef struct {
    int64_t least; // Of an integer.
    int64_t most;
    hr_raw_traits marks[2]
                       [2]; // For a comma or not, and three digits after it or not; 0 to decline.
    hr_raw_cell last_date;
    int64_t last_days;
    uint32_t whole_digits;
    uint32_t fraction_digits;
} loop_state;

// Writes the value and returns its traits; or returns 0.
typedef hr_raw_traits quick_reader(const job *self, loop_state *state, hr_raw_cell cell,
                                   hr_bytes text, char *to);

static HR_ALWAYS_INLINE void run_loop(job *self, loop_state state, size_t value_bytes,
                                      hr_raw_form last_form, quick_reader *read) {
    hr_raw_column *column = self->column;
    const hr_raw_cell *cells = column->cells;
    const char *text = self->parser->text.data;
    char *values = self->values;
    const uint32_t length = self->length;
    hr_raw_traits known = column->evidence.traits;
    for (uint32_t row = 0; row < length; row++) {
        const hr_raw_cell cell = cells[row];
        if (cell.form == HR_RAW_CELL_NULL) {
            hr_bit_clear(self->validity, row);
            self->has_null = true;
            memset(values + row * value_bytes, 0, value_bytes);
            continue;
        }
        const hr_raw_traits traits =
            cell.form > last_form
                ? 0
                : read(self, &state, cell, (hr_bytes){text + cell.offset, cell.size},
                       values + row * value_bytes);
        if (HR_UNLIKELY(traits == 0)) {
            take_slowly(self, row);
        } else if (HR_UNLIKELY((traits & ~known) != 0)) {
            learn(column, traits, cell);
            known |= traits;
        }
    }
    learn_digits(column, state.whole_digits, state.fraction_digits);
}

static HR_ALWAYS_INLINE hr_raw_traits read_integer(loop_state *state, hr_bytes text, int64_t *out) {
    if (!hr_quick_integer(text, out)) {
        return 0;
    }
    const bool is_negative = text.data[0] == '-';
    const uint64_t exact_max = UINT64_C(1) << 53;
    state->whole_digits = HR_MAX(state->whole_digits, (uint32_t)text.size - is_negative);
    return HR_RAW_NUMBER | (is_negative ? HR_RAW_NEGATIVE : 0) |
           ((uint64_t)*out + exact_max > 2 * exact_max ? HR_RAW_PAST_DOUBLE | HR_RAW_NO_DOUBLE : 0);
}

static HR_ALWAYS_INLINE hr_raw_traits read_int64(const job *self, loop_state *state,
                                                 hr_raw_cell cell, hr_bytes text, char *to) {
    (void)self, (void)cell;
    return read_integer(state, text, (int64_t *)to);
}

static HR_ALWAYS_INLINE hr_raw_traits read_other_integer(const job *self, loop_state *state,
                                                         hr_raw_cell cell, hr_bytes text,
                                                         char *to) {
    (void)cell;
    int64_t value;
    const hr_raw_traits traits = read_integer(state, text, &value);
    if (traits == 0 || value < state->least || value > state->most) {
        return 0;
    }
    for (size_t i = 0; i < self->value_bytes; i++) {
        to[i] = (char)((uint64_t)value >> 8 * i);
    }
    return traits;
}

static HR_ALWAYS_INLINE hr_raw_traits read_double(const job *self, loop_state *state,
                                                  hr_raw_cell cell, hr_bytes text, char *to) {
    (void)self, (void)cell;
    hr_quick_real real;
    if (!hr_quick_double(text, &real)) {
        return 0;
    }
    hr_raw_traits traits = real.mark == 0 ? HR_RAW_NUMBER : 0;
    if (real.mark == '.' || real.mark == ',') {
        const bool may_group = real.fraction_digits == 3 && real.whole_digits <= 3 &&
                               text.data[real.is_negative] != '0';
        traits = state->marks[real.mark == ','][may_group];
    }
    if (traits == 0) {
        return 0;
    }
    *(double *)to = real.value;
    state->whole_digits = HR_MAX(state->whole_digits, real.whole_digits);
    state->fraction_digits = HR_MAX(state->fraction_digits, real.fraction_digits);
    return traits | (real.is_negative ? HR_RAW_NEGATIVE : 0);
}

// Asks the slow reader once how it takes each kind of mark.
static loop_state state_for_doubles(const job *self) {
    static const char *const examples[2][2] = {{"1.5", "1.500"}, {"1,5", "1,500"}};
    loop_state state = {0};
    for (size_t i = 0; i < 4; i++) {
        const char *example = examples[i / 2][i % 2];
        hr_raw_value value;
        if (hr_raw_read_number(hr_bytes_of(example), &self->spelling, self->column->reading,
                               &value) &&
            value.fraction_digits > 0) {
            state.marks[i / 2][i % 2] = value.traits;
        }
    }
    return state;
}

static loop_state state_for_integers(const job *self) {
    const bool is_unsigned = hr_type_is_unsigned(self->type);
    const size_t bits = HR_MIN(8 * self->value_bytes - !is_unsigned, 63);
    const int64_t most = (int64_t)((UINT64_C(1) << bits) - 1);
    return (loop_state){.least = is_unsigned ? 0 : -most - 1, .most = most};
}

static HR_ALWAYS_INLINE hr_raw_traits read_bool(const job *self, loop_state *state,
                                                hr_raw_cell cell, hr_bytes text, char *to) {
    (void)self, (void)state, (void)cell;
    const bool is_true =
        text.size == 4 && (hr_load_word(text.data) | ' ') << 32 == hr_load_word("true\0\0\0") << 32;
    const bool is_false =
        text.size == 5 && (hr_load_word(text.data) | ' ') << 24 == hr_load_word("false\0\0") << 24;
    *to = (char)is_true;
    return is_true || is_false ? HR_RAW_BOOL : 0;
}

// Neighbouring rows are mostly of one day.
static HR_ALWAYS_INLINE bool read_days(loop_state *state, hr_raw_cell cell, hr_bytes text) {
    if (text.size < HR_QUICK_DATE_BYTES) {
        return false;
    }
    const char *last = text.data - cell.offset + state->last_date.offset;
    if (state->last_date.size > 0 && memcmp(last, text.data, HR_QUICK_DATE_BYTES) == 0) {
        return true;
    }
    if (!hr_quick_date(text.data, &state->last_days)) {
        return false;
    }
    state->last_date = cell;
    return true;
}

static HR_ALWAYS_INLINE hr_raw_traits read_date(const job *self, loop_state *state,
                                                hr_raw_cell cell, hr_bytes text, char *to) {
    (void)self;
    if (text.size != HR_QUICK_DATE_BYTES || !read_days(state, cell, text)) {
        return 0;
    }
    *(int32_t *)to = (int32_t)state->last_days;
    return hr_raw_instant_traits(state->last_days * HR_SECONDS_PER_DAY, 0);
}

static HR_ALWAYS_INLINE bool read_epoch(const hr_raw_options *options, hr_bytes text,
                                        int64_t *seconds, int64_t *nanoseconds) {
    int64_t count;
    hr_time_unit unit = options->epoch_unit;
    if (options->counts_serials || !hr_quick_integer(text, &count) || count < 0 ||
        (!options->has_epoch_unit && !hr_raw_guess_epoch_unit(count, &unit))) {
        return false;
    }
    const int64_t per_second = (int64_t)hr_quick_powers_of_ten[3 * (size_t)unit];
    *seconds = count / per_second;
    *nanoseconds = count % per_second * (int64_t)hr_quick_powers_of_ten[9 - 3 * (size_t)unit];
    return *seconds <= UINT32_MAX;
}

static HR_ALWAYS_INLINE hr_raw_traits read_timestamp(const job *self, loop_state *state,
                                                     hr_raw_cell cell, hr_bytes text, char *to) {
    int64_t seconds = 0;
    int64_t nanoseconds = 0;
    hr_raw_traits traits = 0;
    if (text.size > HR_QUICK_DATE_BYTES && text.data[4] == '-' && read_days(state, cell, text)) {
        const hr_bytes clock = {text.data + HR_QUICK_DATE_BYTES, text.size - HR_QUICK_DATE_BYTES};
        hr_quick_time time;
        if (!hr_quick_clock(clock, &time)) {
            return 0;
        }
        traits = HR_RAW_TIME_OF_DAY | (time.has_offset ? HR_RAW_ZONED : 0);
        seconds = state->last_days * HR_SECONDS_PER_DAY + time.seconds - time.offset_seconds;
        nanoseconds = time.nanoseconds;
    } else if (self->spelling.is_time &&
               read_epoch(self->spelling.options, text, &seconds, &nanoseconds)) {
        traits = hr_raw_epoch_traits(self->spelling.options, seconds);
    }
    return traits != 0 &&
                   hr_raw_count_in_unit(seconds, nanoseconds, self->type->unit, (int64_t *)to)
               ? traits | hr_raw_instant_traits(seconds, nanoseconds)
               : 0;
}

// ---- Columns ----

// For cells of `form` there is nothing to do.
static void take_all_slowly(job *self, hr_raw_form form) {
    for (uint32_t row = 0; row < self->length; row++) {
        const hr_raw_form found = self->column->cells[row].form;
        if (found == HR_RAW_CELL_NULL) {
            set_null(self, row);
        } else if (found != form) {
            take_slowly(self, row);
        }
    }
}

static void fill_values(job *self) {
    const loop_state none = {0};
    const hr_type_kind kind = self->type->kind;
    const bool has_iso_times = self->spelling.options->time_format == NULL;
    if (kind == HR_TYPE_INT64) {
        run_loop(self, none, sizeof(int64_t), HR_RAW_CELL_ATOM, read_int64);
    } else if (hr_type_is_integer(self->type)) {
        run_loop(self, state_for_integers(self), self->value_bytes, HR_RAW_CELL_ATOM,
                 read_other_integer);
    } else if (kind == HR_TYPE_FLOAT64 && !self->column->is_version) {
        run_loop(self, state_for_doubles(self), sizeof(double), HR_RAW_CELL_ATOM, read_double);
    } else if (kind == HR_TYPE_BOOL) {
        run_loop(self, none, 1, HR_RAW_CELL_ATOM, read_bool);
    } else if (kind == HR_TYPE_DATE32 && has_iso_times) {
        run_loop(self, none, sizeof(int32_t), HR_RAW_CELL_STRING, read_date);
    } else if (kind == HR_TYPE_TIMESTAMP && has_iso_times) {
        run_loop(self, none, sizeof(int64_t), HR_RAW_CELL_STRING, read_timestamp);
    } else {
        take_all_slowly(self, HR_RAW_CELL_NULL);
    }
}

static hr_status fill_strings(job *self, hr_vector *out) {
    hr_raw_column *column = self->column;
    hr_raw_value value;
    for (uint32_t row = 0; row < self->length && !self->was_text; row++) {
        if (column->cells[row].form != HR_RAW_CELL_NULL) {
            (void)examine(self, column->cells[row], &value);
        }
    }
    for (uint32_t row = 0; row < self->length; row++) {
        if (column->cells[row].form == HR_RAW_CELL_NULL) {
            set_null(self, row);
        }
    }
    out->validity = self->has_null ? self->validity : NULL;
    return hr_raw_convert_strings(self->parser, column, out);
}

// An array's items are those that lie before its end.
static hr_status fill_entries(job *self, hr_vector *out) {
    const hr_raw_column *item = self->column->item;
    hr_list_entry *entries =
        HR_NEW(&self->parser->yield.arena, hr_list_entry, self->length, self->parser->err);
    if (entries == NULL) {
        return HR_NO_MEMORY;
    }
    uint32_t taken = 0;
    for (uint32_t row = 0; row < self->length && item != NULL; row++) {
        const hr_raw_cell cell = self->column->cells[row];
        entries[row].offset = taken;
        while (taken < item->cell_count && item->cells[taken].offset < cell.offset + cell.size) {
            taken++;
        }
        entries[row].size = taken - entries[row].offset;
    }
    out->data = entries;
    return HR_OK;
}

// Every column within is looked at, whether or not the plan has it.
static hr_status convert_children(job *self, hr_vector *out) {
    hr_raw_parser *parser = self->parser;
    hr_raw_column *column = self->column;
    hr_vector *children =
        HR_NEW(&parser->yield.arena, hr_vector, self->type->field_count, parser->err);
    if (children == NULL) {
        return HR_NO_MEMORY;
    }
    out->children = children;
    out->child_count = self->type->field_count;
    for (hr_raw_column *member = column->first_member; member != NULL; member = member->sibling) {
        HR_TRY(member->type != NULL
                   ? hr_raw_convert(parser, member, self->length, &children[member->position])
                   : hr_raw_convert(parser, member, member->cell_count, NULL));
    }
    hr_raw_column *item = column->item;
    if (self->type->kind == HR_TYPE_LIST) {
        HR_TRY(hr_vector_null(self->type->fields[0].type, 0, &parser->yield.arena, children,
                              parser->err));
        HR_TRY(fill_entries(self, out));
    }
    return item == NULL ? HR_OK
                        : hr_raw_convert(parser, item, item->cell_count,
                                         item->type != NULL ? children : NULL);
}

static void apply_null_words(const hr_raw_parser *parser, hr_raw_column *column) {
    const hr_raw_rules *rules = parser->tree.rules;
    for (size_t i = 0; i < rules->null_word_count; i++) {
        const hr_bytes word = rules->null_words[i];
        for (uint32_t row = 0; row < column->cell_count; row++) {
            hr_raw_cell *cell = &column->cells[row];
            if (cell->size == word.size && cell->form <= HR_RAW_CELL_STRING &&
                memcmp(parser->text.data + cell->offset, word.data, word.size) == 0) {
                cell->form = HR_RAW_CELL_NULL;
            }
        }
    }
}

static hr_status fill(job *self, hr_vector *out) {
    hr_raw_parser *parser = self->parser;
    const hr_type_kind kind = self->type->kind;
    if (kind == HR_TYPE_STRING) {
        return fill_strings(self, out);
    }
    if (kind == HR_TYPE_NULL || hr_type_is_nested(self->type)) {
        take_all_slowly(self, kind == HR_TYPE_STRUCT ? HR_RAW_CELL_OBJECT
                              : kind == HR_TYPE_LIST ? HR_RAW_CELL_ARRAY
                                                     : HR_RAW_CELL_NULL);
        return HR_OK;
    }
    self->value_bytes = hr_storage_bytes(out->storage);
    self->values =
        hr_arena_alloc(&parser->yield.arena, self->length * self->value_bytes, parser->err);
    if (self->values == NULL) {
        return HR_NO_MEMORY;
    }
    out->data = self->values;
    fill_values(self);
    return HR_OK;
}

hr_status hr_raw_convert(hr_raw_parser *parser, hr_raw_column *column, uint32_t length,
                         hr_vector *out) {
    hr_arena *arena = &parser->yield.arena;
    job self = {.parser = parser,
                .column = column,
                .spelling = parser->dialect->spelling,
                .type = column->type != NULL ? column->type : hr_type_of(HR_TYPE_NULL),
                .length = length,
                .was_text = hr_raw_column_is_text(column)};
    self.spelling.is_time = column->is_time;
    hr_vector unused;
    out = out != NULL ? out : &unused;
    *out = (hr_vector){.storage = hr_type_storage(self.type), .length = length};
    if (column->depth == 0) {
        return convert_children(&self, out);
    }
    if (column->cell_count == 0) {
        return hr_vector_null(self.type, length, arena, out, parser->err);
    }
    column->evidence.traits |= HR_RAW_PRESENT;
    apply_null_words(parser, column);
    HR_TRY(hr_raw_column_pad(column, parser->memory, length, parser->err));
    self.validity = hr_arena_alloc(arena, hr_bits_size(length), parser->err);
    if (self.validity == NULL) {
        return HR_NO_MEMORY;
    }
    memset(self.validity, 0xFF, hr_bits_size(length));
    HR_TRY(fill(&self, out));
    if (!self.was_text && !self.spelling.is_json) {
        hr_raw_study_fractions(column, parser->text.data);
    }
    out->validity = self.has_null ? self.validity : NULL;
    // A word among numbers is worth a note to the user, but a number among words is not.
    if (self.text_lead > 0) {
        column->evidence.traits &= column->before.traits | ~(hr_raw_traits)SCALAR_FAMILIES;
    }
    // What is within a column of text matters no more, and may have been split only in part.
    if ((hr_type_is_nested(self.type) || column->item != NULL || column->first_member != NULL) &&
        !hr_raw_column_is_text(column)) {
        HR_TRY(convert_children(&self, out));
    }
    return self.type->kind == HR_TYPE_NULL
               ? hr_vector_null(self.type, length, arena, out, parser->err)
               : HR_OK;
}
