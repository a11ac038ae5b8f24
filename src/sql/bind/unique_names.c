#include "sql/bind/unique_names.h"

#include <inttypes.h>

#include "vector/string_table.h"

// Each column adds one name to `taken`, so a name's code is the place of the column that has it.
static hr_status rename_repeats(hr_binder *binder, hr_outputs *outputs, hr_string_table *taken) {
    uint32_t *last_suffixes = HR_NEW(binder->scratch, uint32_t, outputs->count, binder->err);
    if (last_suffixes == NULL) {
        return HR_NO_MEMORY;
    }
    HR_TRY(hr_string_table_reset(taken, outputs->count, binder->err));
    for (uint32_t i = 0; i < outputs->count; i++) {
        const char *name = outputs->items[i].name;
        uint32_t first;
        HR_TRY(hr_string_table_intern(taken, hr_bytes_of(name), &first, binder->err));
        for (uint32_t holder = first; holder != i;) {
            name = hr_arena_printf(binder->builder->arena, binder->err, "%s_%" PRIu32,
                                   outputs->items[first].name, ++last_suffixes[first]);
            if (name == NULL) {
                return HR_NO_MEMORY;
            }
            HR_TRY(hr_string_table_intern(taken, hr_bytes_of(name), &holder, binder->err));
        }
        outputs->items[i].name = name;
    }
    return HR_OK;
}

hr_status hr_make_names_unique(hr_binder *binder, hr_outputs *outputs) {
    if (outputs->count < 2) {
        return HR_OK;
    }
    hr_string_table taken = hr_string_table_make(binder->scratch->memory);
    const hr_status status = rename_repeats(binder, outputs, &taken);
    hr_string_table_release(&taken);
    return status;
}
