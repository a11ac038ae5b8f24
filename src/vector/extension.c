#include "vector/extension.h"

#include <string.h>

#include "vector/compare.h"

#define TEXT(literal)                                                                              \
    { literal, sizeof(literal) - 1 }
#define PAIRS(name)                                                                                \
    {                                                                                              \
        {TEXT(HR_EXTENSION_NAME_KEY), TEXT(name)}, {                                               \
            TEXT(HR_EXTENSION_METADATA_KEY), TEXT("")                                              \
        }                                                                                          \
    }
#define JSON(form)                                                                                 \
    {                                                                                              \
        PAIRS("arrow.json"), {.kind = HR_TYPE_STRING, .layout = (form), .is_json = true}, {        \
            .kind = HR_TYPE_STRING, .layout = (form)                                               \
        }                                                                                          \
    }

typedef struct {
    hr_key_value pairs[2]; // The name comes first.
    hr_type type;
    hr_type storage;
} extension;

static const extension extensions[] = {
    {PAIRS("arrow.uuid"),
     {.kind = HR_TYPE_UUID, .layout = HR_LAYOUT_FIXED, .fixed_size = HR_UUID_BYTES},
     {.kind = HR_TYPE_BINARY, .layout = HR_LAYOUT_FIXED, .fixed_size = HR_UUID_BYTES}},
    {PAIRS("arrow.bool8"),
     {.kind = HR_TYPE_BOOL, .layout = HR_LAYOUT_BYTE},
     {.kind = HR_TYPE_INT8}},
    JSON(HR_LAYOUT_DEFAULT),
    JSON(HR_LAYOUT_LARGE),
    JSON(HR_LAYOUT_VIEW),
};

hr_bytes hr_metadata_find(hr_metadata metadata, const char *key) {
    for (uint32_t i = 0; i < metadata.count; i++) {
        if (hr_bytes_compare(metadata.pairs[i].key, hr_bytes_of(key)) == 0) {
            return metadata.pairs[i].value;
        }
    }
    return (hr_bytes){"", 0};
}

const hr_type *hr_extension_type(hr_bytes name, const hr_type *storage) {
    for (size_t i = 0; i < HR_COUNT_OF(extensions); i++) {
        if (hr_bytes_compare(extensions[i].pairs[0].value, name) == 0 &&
            hr_type_equal(&extensions[i].storage, storage)) {
            return &extensions[i].type;
        }
    }
    return NULL;
}

static const extension *extension_of(const hr_type *type) {
    for (size_t i = 0; i < HR_COUNT_OF(extensions); i++) {
        if (hr_type_equal(&extensions[i].type, type)) {
            return &extensions[i];
        }
    }
    return NULL;
}

const hr_type *hr_extension_storage(const hr_type *type) {
    const extension *found = extension_of(type);
    return found != NULL ? &found->storage : type;
}

hr_metadata hr_extension_metadata(const hr_type *type) {
    const extension *found = extension_of(type);
    return found != NULL ? (hr_metadata){found->pairs, HR_COUNT_OF(found->pairs)}
                         : (hr_metadata){0};
}
