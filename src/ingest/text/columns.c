#include "ingest/text/columns.h"

#include <stdio.h>
#include <strings.h>

#include "ingest/text/labels.h"
#include "text/format.h"
#include "vector/hash.h"

#define FIRST_CAPACITY 32
#define FIRST_CELLS 16
#define ADOPTED_WEIGHT_MAX 250 // Nulls take room, and the rows of a wide table are mostly sparse.

hr_raw_shown hr_raw_show(hr_bytes text) {
    hr_raw_shown shown;
    size_t size = 0;
    while (text.size > 0 && size + sizeof(hr_shown_character) + sizeof "..." < sizeof shown.text) {
        const hr_shown_character character = hr_text_show_character(text);
        memcpy(shown.text + size, character.text, character.size);
        size += character.size;
        text = (hr_bytes){text.data + character.source_size, text.size - character.source_size};
    }
    snprintf(shown.text + size, sizeof shown.text - size, "%s", text.size > 0 ? "..." : "");
    return shown;
}

static bool is_item(const hr_raw_column *column) {
    return column->parent != NULL && column->parent->item == column;
}

hr_raw_shown hr_raw_column_path(const hr_raw_column *column) {
    if (column->depth <= 1) {
        return hr_raw_show(column->name);
    }
    char path[2 * sizeof(hr_raw_shown) + 1];
    snprintf(path, sizeof path, "%s%s%s", hr_raw_column_path(column->parent).text,
             is_item(column) ? "[]" : ".", is_item(column) ? "" : hr_raw_show(column->name).text);
    return hr_raw_show(hr_bytes_of(path));
}

static bool take_ending(hr_bytes *path, hr_bytes ending) {
    if (path->size < ending.size) {
        return false;
    }
    path->size -= ending.size;
    return strncasecmp(path->data + path->size, ending.data, ending.size) == 0;
}

bool hr_raw_column_is_at(const hr_raw_column *column, hr_bytes path) {
    for (; column->depth > 1; column = column->parent) {
        if (is_item(column)
                ? !take_ending(&path, (hr_bytes){"[]", 2})
                : !take_ending(&path, column->name) || !take_ending(&path, (hr_bytes){".", 1})) {
            return false;
        }
    }
    return column->depth == 1 && take_ending(&path, column->name) && path.size == 0;
}

// ---- Rules ----

// Marks the column as a twin if the table has its name twice.
static const hr_type *type_in_table(const hr_raw_tree *tree, hr_raw_column *column) {
    const hr_schema *table = tree->rules->request->table;
    const hr_type *outer = column->parent->preferred;
    hr_schema members = {0};
    if (column->depth == 1 && table != NULL) {
        members = *table;
    } else if (outer != NULL && outer->kind == HR_TYPE_LIST && is_item(column)) {
        return outer->fields[0].type;
    } else if (outer != NULL && outer->kind == HR_TYPE_STRUCT && !is_item(column)) {
        members = (hr_schema){.fields = outer->fields, .field_count = outer->field_count};
    }
    const hr_type *found = NULL;
    for (uint32_t i = 0; i < members.field_count; i++) {
        const hr_field *field = &members.fields[i];
        if (strcasecmp(field->name, column->name.data) != 0) {
            continue;
        }
        column->evidence.traits |= found != NULL ? HR_RAW_TWIN : 0;
        found = found == NULL || strcmp(field->name, column->name.data) == 0 ? field->type : found;
    }
    return found;
}

// The type that text is read as, to join a column of `type`; or NULL if there is none to keep to.
static const hr_type *readable_type(const hr_type *type) {
    type = hr_type_value(type);
    switch (type->kind) {
    case HR_TYPE_FLOAT16:
    case HR_TYPE_FLOAT32:
        return hr_type_of(HR_TYPE_FLOAT64);
    case HR_TYPE_DECIMAL:
        return type->bit_width == 128 ? type : NULL;
    case HR_TYPE_DATE64:
        return hr_type_of(HR_TYPE_DATE32);
    case HR_TYPE_TIME:
        return type->unit < HR_UNIT_MICRO ? hr_type_of(HR_TYPE_TIME) : type;
    case HR_TYPE_STRING:
    case HR_TYPE_BINARY:
    case HR_TYPE_UUID:
        return hr_type_of(HR_TYPE_STRING);
    case HR_TYPE_NULL:
    case HR_TYPE_DURATION:
    case HR_TYPE_INTERVAL:
    case HR_TYPE_MAP:
    case HR_TYPE_UNION:
        return NULL;
    default:
        return type;
    }
}

static bool is_instant(const hr_type *type) {
    return type != NULL && (type->kind == HR_TYPE_TIMESTAMP || type->kind == HR_TYPE_DATE32);
}

static hr_status apply_rules(const hr_raw_tree *tree, hr_raw_column *column, hr_error *err) {
    const hr_raw_rules *rules = tree->rules;
    for (size_t i = 0; i < rules->override_count; i++) {
        if (hr_raw_column_is_at(column, rules->overrides[i].path)) {
            column->forced = &rules->overrides[i].type;
        }
    }
    column->is_version = column->forced == NULL && hr_raw_names_version(column->name);
    const hr_type *in_table = column->forced == NULL ? type_in_table(tree, column) : NULL;
    column->preferred = in_table != NULL ? readable_type(in_table) : NULL;
    column->is_time = is_instant(column->forced) || is_instant(column->preferred);
    const char *time = rules->request->time_column;
    column->needs_time = is_instant(column->forced) ||
                         (time != NULL && hr_raw_column_is_at(column, hr_bytes_of(time)));
    if (column->is_time || !column->needs_time) {
        return HR_OK;
    }
    if (column->forced != NULL) {
        return hr_fail(err, HR_INVALID_ARGUMENT,
                       "--time needs a timestamp or a date, but --type makes \"%s\" %s", time,
                       hr_type_name(column->forced).text);
    }
    column->is_time = true;
    column->preferred = NULL;
    return HR_OK;
}

// ---- The tree ----

static hr_raw_column **bucket_of(const hr_raw_tree *tree, const hr_raw_column *parent,
                                 hr_bytes name) {
    uint64_t hash = parent->number;
    for (size_t i = 0; i < name.size; i++) {
        hash = hash * 131 + (uint8_t)hr_ascii_lower(name.data[i]);
    }
    return &tree->buckets[hr_hash_word(hash) & (tree->capacity - 1)];
}

static void put_in_bucket(hr_raw_tree *tree, hr_raw_column *column) {
    if (column->parent != NULL && !is_item(column)) {
        hr_raw_column **bucket = bucket_of(tree, column->parent, column->name);
        column->next_in_bucket = *bucket;
        *bucket = column;
    }
}

// Prefers the member that is spelled just so.
static hr_raw_column *find_in_any_case(const hr_raw_tree *tree, const hr_raw_column *parent,
                                       hr_bytes name) {
    hr_raw_column *found = NULL;
    hr_raw_column *column = *bucket_of(tree, parent, name);
    for (; column != NULL; column = column->next_in_bucket) {
        if (column->parent != parent || column->name.size != name.size) {
            continue;
        }
        if (memcmp(column->name.data, name.data, name.size) == 0) {
            return column;
        }
        found = strncasecmp(column->name.data, name.data, name.size) == 0 ? column : found;
    }
    return found;
}

static bool is_twin(const hr_raw_column *column) {
    return (column->evidence.traits & HR_RAW_TWIN) != 0;
}

hr_raw_column *hr_raw_tree_find(const hr_raw_tree *tree, const hr_raw_column *parent, hr_bytes name,
                                bool is_exact) {
    hr_raw_column *found = find_in_any_case(tree, parent, name);
    return found == NULL || !(is_exact || is_twin(found)) ||
                   memcmp(found->name.data, name.data, name.size) == 0
               ? found
               : NULL;
}

void hr_raw_tree_forget_twins(hr_raw_tree *tree) {
    const hr_raw_traits kept = HR_RAW_TWIN | HR_RAW_DELIMITED | HR_RAW_QUOTED | HR_RAW_SEMICOLONS;
    for (uint32_t i = 1; i < tree->count; i++) {
        const hr_raw_column *outer = tree->list[i];
        while (outer != NULL && !is_twin(outer)) {
            outer = outer->parent;
        }
        if (outer != NULL) {
            hr_raw_evidence *evidence = &tree->list[i]->evidence;
            *evidence = (hr_raw_evidence){.traits = evidence->traits & kept};
        }
    }
    tree->has_new_twins = false;
}

static hr_status grow_list(hr_raw_tree *tree, hr_error *err) {
    const uint32_t capacity = HR_MAX(2 * tree->capacity, FIRST_CAPACITY);
    hr_raw_column **list = HR_NEW(&tree->arena, hr_raw_column *, 2 * (size_t)capacity, err);
    if (list == NULL) {
        return HR_NO_MEMORY;
    }
    tree->capacity = capacity;
    tree->buckets = list + capacity;
    for (uint32_t i = 0; i < tree->count; i++) {
        list[i] = tree->list[i];
        put_in_bucket(tree, list[i]);
    }
    tree->list = list;
    return HR_OK;
}

// `name` is borrowed. NULL on failure.
static hr_raw_column *attach(hr_raw_tree *tree, hr_raw_column *parent, hr_bytes name, bool as_item,
                             hr_error *err) {
    if (tree->count == tree->capacity && grow_list(tree, err) != HR_OK) {
        return NULL;
    }
    hr_raw_column *column = HR_NEW(&tree->arena, hr_raw_column, 1, err);
    if (column == NULL) {
        return NULL;
    }
    *column = (hr_raw_column){.name = name, .number = tree->count, .parent = parent};
    tree->list[tree->count++] = column;
    if (parent == NULL) {
        return column;
    }
    column->depth = parent->depth + 1;
    if (as_item) {
        parent->item = column;
        return column;
    }
    *(parent->last_member != NULL ? &parent->last_member->sibling : &parent->first_member) = column;
    parent->last_member = column;
    parent->member_count++;
    put_in_bucket(tree, column);
    return column;
}

hr_status hr_raw_tree_start(hr_raw_tree *tree, const hr_raw_rules *rules, hr_error *err) {
    *tree = (hr_raw_tree){.rules = rules, .arena = hr_arena_make(rules->request->memory)};
    hr_raw_column *root = attach(tree, NULL, (hr_bytes){"", 0}, false, err);
    if (root == NULL) {
        return HR_NO_MEMORY;
    }
    root->evidence.traits = HR_RAW_PRESENT | HR_RAW_OBJECT;
    return HR_OK;
}

hr_status hr_raw_tree_copy(hr_raw_tree *tree, const hr_raw_tree *from, hr_error *err) {
    *tree = (hr_raw_tree){.rules = from->rules, .arena = hr_arena_make(from->arena.memory)};
    for (uint32_t i = 0; i < from->count; i++) {
        hr_raw_column *original = from->list[i];
        hr_raw_column *parent = i == 0 ? NULL : tree->list[original->parent->number];
        hr_raw_column *column = attach(tree, parent, original->name, is_item(original), err);
        if (column == NULL) {
            return HR_NO_MEMORY;
        }
        column->original = original;
        column->forced = original->forced;
        column->preferred = original->preferred;
        column->is_time = original->is_time;
        column->needs_time = original->needs_time;
        column->is_version = original->is_version;
        column->is_plain_name = original->is_plain_name;
        column->evidence = original->evidence;
        column->type = original->type;
        column->position = original->position;
        column->reading = original->reading;
    }
    return HR_OK;
}

void hr_raw_tree_release(hr_raw_tree *tree) {
    for (uint32_t i = 0; i < tree->count; i++) {
        hr_raw_column_trim(tree->list[i], tree->arena.memory, 0);
    }
    hr_arena_release(&tree->arena);
    tree->count = 0;
}

static hr_status fail_too_many(const hr_raw_tree *tree, hr_error *err) {
    const hr_raw_column *widest = tree->list[0];
    for (uint32_t i = 1; i < tree->count; i++) {
        widest = tree->list[i]->member_count > widest->member_count ? tree->list[i] : widest;
    }
    if (widest->depth == 0) {
        return hr_fail(err, HR_UNSUPPORTED, "there are more than %d columns", HR_RAW_COLUMNS_MAX);
    }
    return hr_fail(err, HR_UNSUPPORTED,
                   "there are more than %d columns, counting nested ones; --type '%s=json' keeps "
                   "the widest object as text",
                   HR_RAW_COLUMNS_MAX, hr_raw_column_path(widest).text);
}

hr_status hr_raw_tree_add(hr_raw_tree *tree, hr_raw_column *parent, const hr_bytes *name,
                          hr_raw_column **out, hr_error *err) {
    *out = NULL;
    if (parent->depth == HR_RAW_DEPTH_MAX ||
        (name != NULL && parent->depth > 0 && parent->member_count == HR_RAW_MEMBERS_MAX)) {
        hr_raw_column_make_text(parent);
        return HR_OK;
    }
    if (tree->count > HR_RAW_COLUMNS_MAX) {
        return fail_too_many(tree, err);
    }
    const hr_bytes given = name != NULL ? *name : (hr_bytes){"item", 4};
    char *padded = HR_NEW(&tree->arena, char, given.size + sizeof(uint64_t), err);
    if (padded == NULL) {
        return HR_NO_MEMORY;
    }
    const hr_bytes copy = {memcpy(padded, given.data, given.size), given.size};
    hr_raw_column *twin = name != NULL ? find_in_any_case(tree, parent, copy) : NULL;
    hr_raw_column *column = attach(tree, parent, copy, name == NULL, err);
    if (column == NULL) {
        return HR_NO_MEMORY;
    }
    if (twin != NULL) {
        tree->has_new_twins |= !is_twin(twin);
        twin->evidence.traits |= HR_RAW_TWIN;
        column->evidence.traits |= HR_RAW_TWIN;
    }
    column->is_plain_name = true;
    for (size_t i = 0; i < copy.size; i++) {
        const char byte = copy.data[i];
        column->is_plain_name &= (uint8_t)byte >= ' ' && byte != '"' && byte != '\\';
    }
    *out = column;
    return apply_rules(tree, column, err);
}

// With those within them, each of which counts for as many as it lies deep.
static uint64_t weigh_fields(const hr_field *fields, uint32_t count, uint32_t depth) {
    uint64_t weight = (uint64_t)count * depth;
    for (uint32_t i = 0; i < count; i++) {
        const hr_type *type = hr_type_value(fields[i].type);
        weight += weigh_fields(type->fields, type->field_count, depth + 1);
    }
    return weight;
}

static hr_status adopt_field(hr_raw_tree *tree, hr_raw_column *parent, const hr_field *field,
                             bool as_item, hr_error *err) {
    const hr_type *type = hr_type_value(field->type);
    const hr_type *readable = readable_type(type);
    const bool is_list = type->kind == HR_TYPE_LIST;
    if (readable == NULL || !hr_type_equal(readable, type) ||
        (is_list && type->layout != HR_LAYOUT_DEFAULT)) {
        return HR_OK;
    }
    const hr_bytes name = hr_bytes_of(field->name);
    hr_raw_column *column;
    HR_TRY(hr_raw_tree_add(tree, parent, as_item ? NULL : &name, &column, err));
    HR_ASSERT(column != NULL); // The table's weight keeps it within the limits.
    for (uint32_t i = 0; i < type->field_count; i++) {
        HR_TRY(adopt_field(tree, column, &type->fields[i], is_list, err));
    }
    column->evidence.traits |= HR_RAW_PRESENT | (is_list ? HR_RAW_ARRAY : 0) |
                               (column->member_count > 0 ? HR_RAW_OBJECT : 0);
    return HR_OK;
}

hr_status hr_raw_tree_adopt_table(hr_raw_tree *tree, bool *has_adopted, hr_error *err) {
    _Static_assert(ADOPTED_WEIGHT_MAX < HR_RAW_MEMBERS_MAX &&
                       ADOPTED_WEIGHT_MAX < HR_RAW_DEPTH_MAX * (HR_RAW_DEPTH_MAX + 1) / 2,
                   "no adopted column becomes text");
    const hr_schema *table = tree->rules->request->table;
    *has_adopted = weigh_fields(table->fields, table->field_count, 1) <= ADOPTED_WEIGHT_MAX;
    for (uint32_t i = 0; *has_adopted && i < table->field_count; i++) {
        HR_TRY(adopt_field(tree, tree->list[0], &table->fields[i], false, err));
    }
    return HR_OK;
}

hr_status hr_raw_column_reserve(hr_raw_column *column, hr_memory *memory, size_t count,
                                hr_error *err) {
    if (count <= column->cell_capacity) {
        return HR_OK;
    }
    const size_t capacity =
        HR_MAX(HR_MAX(count, FIRST_CELLS), (size_t)column->cell_capacity * 3 / 2);
    hr_raw_cell *cells = hr_resize(memory, column->cells, column->cell_capacity * sizeof *cells,
                                   capacity * sizeof *cells, err);
    if (cells == NULL) {
        return HR_NO_MEMORY;
    }
    column->cells = cells;
    column->cell_capacity = (uint32_t)capacity;
    return HR_OK;
}

void hr_raw_column_trim(hr_raw_column *column, hr_memory *memory, size_t capacity_max) {
    if (column->cell_capacity > capacity_max) {
        hr_free(memory, column->cells, column->cell_capacity * sizeof(hr_raw_cell));
        column->cells = NULL;
        column->cell_count = column->cell_capacity = 0;
    }
}

hr_status hr_raw_column_pad(hr_raw_column *column, hr_memory *memory, uint32_t count,
                            hr_error *err) {
    HR_ASSERT(column->cell_count <= count);
    HR_TRY(hr_raw_column_reserve(column, memory, (size_t)count + 1, err));
    memset(column->cells + column->cell_count, 0,
           (count - column->cell_count) * sizeof(hr_raw_cell));
    column->cell_count = count;
    return HR_OK;
}
