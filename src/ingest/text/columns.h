// columns.h: the tree of columns that the inputs have shown so far. For one thread at a time.
//
// The feed has one tree, with all that is known. Each parser has a copy, to which it adds what it
// meets; the feed merges those into its own, block by block and in order.
#pragma once

#include "ingest/text/rules.h"
#include "ingest/text/value.h"
#include "memory/buffer.h"

#define HR_RAW_COLUMNS_MAX 10000 // Nested ones included.
// A nested object with more keys is a map in disguise. It is kept as JSON text, and so is whatever
// lies deeper than this.
#define HR_RAW_MEMBERS_MAX 500
#define HR_RAW_DEPTH_MAX 24

typedef enum {
    HR_RAW_CELL_NULL,
    HR_RAW_CELL_FIELD,   // Of delimited text, inside any quotes.
    HR_RAW_CELL_ATOM,    // A number, true or false of JSON.
    HR_RAW_CELL_STRING,  // Of JSON, inside its quotes.
    HR_RAW_CELL_DOUBLED, // A field with doubled quotes or other escapes.
    HR_RAW_CELL_ESCAPED, // A string with backslashes.
    HR_RAW_CELL_OBJECT,
    HR_RAW_CELL_ARRAY,
} hr_raw_form;

// Where one value lies in a block.
typedef struct {
    uint32_t offset;
    uint32_t size : 29;
    uint32_t form : 3;
} hr_raw_cell;

static inline hr_raw_cell hr_raw_cell_make(size_t start, size_t end, hr_raw_form form) {
    return (hr_raw_cell){(uint32_t)start, (uint32_t)(end - start), form};
}

typedef struct {
    hr_raw_traits traits;
    uint32_t whole_digits; // The most that any number has.
    uint32_t fraction_digits;
} hr_raw_evidence;

typedef struct {
    const char *place; // "events.csv, line 7"
    const char *value;
} hr_raw_witness;

typedef struct hr_raw_column hr_raw_column;
struct hr_raw_column {
    hr_bytes name;   // With eight NULs after it.
    uint32_t number; // Its place in the tree's list.
    uint32_t depth;
    hr_raw_column *parent;
    hr_raw_column *first_member;
    hr_raw_column *last_member;
    hr_raw_column *sibling;
    hr_raw_column *item; // Of its arrays.
    hr_raw_column *next_in_bucket;
    uint32_t member_count;

    // What the rules say.
    const hr_type *forced;    // Or NULL.
    const hr_type *preferred; // The table's, or NULL.
    bool is_time;             // Is read as instants,
    bool needs_time;          // and any other value makes its row bad.
    bool is_version;          // By its name.
    bool is_plain_name;       // As a key of JSON, it needs no escape.
    bool is_unnamed;          // The header has a blank for it, so it is dropped if it is empty.

    hr_raw_evidence evidence;

    // The plan of this pass.
    const hr_type *type; // NULL if the schema lacks the column.
    uint32_t position;   // Among its parent's fields.
    hr_raw_reading reading;

    // In the feed's tree.
    hr_raw_witness *witnesses; // For each witnessed trait; or NULL.
    const void *claimant;      // The last header that named it.

    // In a parser's tree.
    hr_raw_column *original; // In the feed's tree, once known.
    hr_raw_column *follower; // The key that came after this one last time.
    hr_raw_column *leader;   // The member that came first last time.
    uint32_t respelled_rows; // Up to the last whose key had another letter case.
    hr_raw_cell *cells;      // Of the chunk. Rows past the count are null.
    uint32_t cell_count;
    uint32_t cell_capacity;
    hr_raw_evidence before; // At the start of the chunk.
    hr_raw_cell firsts[HR_RAW_WITNESSED_TRAITS];
    uint32_t dictionary_rest; // Chunks until a dictionary is worth another try.
};

typedef struct {
    const hr_raw_rules *rules;
    hr_arena arena;
    hr_raw_column **list; // Parents before their children. The first stands for the whole row.
    uint32_t count;
    uint32_t capacity; // Of the list and of the buckets.
    hr_raw_column **buckets;
    bool has_new_twins; // In the feed's tree.
} hr_raw_tree;

// Release the tree whether or not these fail. A copy borrows the names and types of `from`.
HR_MUST_USE hr_status hr_raw_tree_start(hr_raw_tree *tree, const hr_raw_rules *rules,
                                        hr_error *err);
HR_MUST_USE hr_status hr_raw_tree_copy(hr_raw_tree *tree, const hr_raw_tree *from, hr_error *err);
void hr_raw_tree_release(hr_raw_tree *tree);

// NULL if there is none. A name stands for a member in any letter case, unless `is_exact` or the
// member is a twin.
hr_raw_column *hr_raw_tree_find(const hr_raw_tree *tree, const hr_raw_column *parent, hr_bytes name,
                                bool is_exact);
// Adds a member, or the item if `name` is NULL. *out is NULL if that made the parent text instead.
HR_MUST_USE hr_status hr_raw_tree_add(hr_raw_tree *tree, hr_raw_column *parent,
                                      const hr_bytes *name, hr_raw_column **out, hr_error *err);

// Gives a new tree the columns of the request's table, as if rows had shown them; but not those
// that text would give another type. Leaves *has_adopted false if the table is too wide or deep.
HR_MUST_USE hr_status hr_raw_tree_adopt_table(hr_raw_tree *tree, bool *has_adopted, hr_error *err);

// Forgets the evidence about twins, which was gathered while they were taken for one column.
void hr_raw_tree_forget_twins(hr_raw_tree *tree);

// Makes room for `count` cells.
HR_MUST_USE hr_status hr_raw_column_reserve(hr_raw_column *column, hr_memory *memory, size_t count,
                                            hr_error *err);
// Frees the cells, if there is room for more than `capacity_max`.
void hr_raw_column_trim(hr_raw_column *column, hr_memory *memory, size_t capacity_max);
// Adds nulls until there are `count` cells, and leaves room for one more.
HR_MUST_USE hr_status hr_raw_column_pad(hr_raw_column *column, hr_memory *memory, uint32_t count,
                                        hr_error *err);

// Whether `path` is the column's, in any letter case.
bool hr_raw_column_is_at(const hr_raw_column *column, hr_bytes path);

// For messages: safe on a terminal, and cut if long. Use as hr_raw_show(text).text.
typedef struct {
    char text[96];
} hr_raw_shown;
hr_raw_shown hr_raw_show(hr_bytes text);
hr_raw_shown hr_raw_column_path(const hr_raw_column *column);

#define HR_RAW_FAMILIES                                                                            \
    (HR_RAW_BOOL | HR_RAW_OBJECT | HR_RAW_ARRAY | HR_RAW_NUMBER | HR_RAW_INSTANT | HR_RAW_CLOCK)

// For a nested column whose values cannot be taken apart.
static inline void hr_raw_column_make_text(hr_raw_column *column) {
    column->evidence.traits |= HR_RAW_TEXT;
    column->firsts[0] = (hr_raw_cell){0};
}

// Whether it is a column of strings, whatever may follow; its values then need no closer look.
static inline bool hr_raw_column_is_text(const hr_raw_column *column) {
    const hr_type *given = column->forced != NULL ? column->forced : column->preferred;
    const hr_raw_traits traits = column->evidence.traits;
    const hr_raw_traits families = traits & HR_RAW_FAMILIES;
    if (given != NULL && (given->kind == HR_TYPE_STRING || column->forced != NULL)) {
        return given->kind == HR_TYPE_STRING;
    }
    return (traits & (HR_RAW_TEXT | HR_RAW_CODE)) != 0 || (families & (families - 1)) != 0;
}
