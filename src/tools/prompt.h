// prompt.h: what a prompt needs to know of SQL that is still being typed.
#pragma once

#include "api/front_end.h"

typedef enum {
    HR_TYPED_NOTHING,  // Spaces and comments at most.
    HR_TYPED_PART,     // A statement, string or comment is still open.
    HR_TYPED_FINISHED, // It ends with a semicolon.
} hr_typed;

hr_typed hr_prompt_classify(const char *text);

// The name as SQL must spell it: in double quotes, if it needs them. The caller frees it. NULL if
// there is no memory.
char *hr_prompt_spell_name(const char *name);

// What may stand in place of the text from `start` to the cursor.
typedef struct {
    size_t start;
    char **choices; // Sorted, each once.
    size_t count;
} hr_completion;

// Finds the tables, columns, functions, keywords or paths that begin as the word before byte
// `cursor` does. What cannot be read offers nothing, so this never fails.
hr_completion hr_prompt_complete(hr_engine *engine, const char *text, size_t cursor);
void hr_completion_release(hr_completion *completion);
