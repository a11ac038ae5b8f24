// fold.inc: the `update` of a function of one fixed-width argument, named HR_NAME.
//
// The includer gives a function for each form of hr_grouped_rows. HR_FOLD_ONE(storage, state, data,
// row) adds one value to a state. It is inlined for each storage that HR_FOLD_STORAGES(X) lists,
// and sees that as a constant. HR_FOLD_SEGMENTS(states, values, segments) adds segments, and a
// function that takes codes also gives HR_FOLD_CODED(states, values, coded). With
// HR_FOLD_MERGE(state, more), which adds one state to another, the file also defines `merge`.
// clang-format off
#define HR_FOLD_INTEGERS(X) X(HR_STORAGE_BOOL)                                                     \
    X(HR_STORAGE_I8) X(HR_STORAGE_I16) X(HR_STORAGE_I32) X(HR_STORAGE_I64)                         \
    X(HR_STORAGE_U8) X(HR_STORAGE_U16) X(HR_STORAGE_U32) X(HR_STORAGE_U64)
// clang-format on
#define HR_FOLD_JOIN(name, suffix) name##suffix
#define HR_FOLD_LOCAL(name, suffix) HR_FOLD_JOIN(name, suffix)

static HR_ALWAYS_INLINE void HR_FOLD_LOCAL(HR_NAME, _rows)(hr_storage storage, size_t offset,
                                                           const void *data, hr_grouped_rows rows) {
    (void)storage;
    if (rows.index != NULL) {
        for (uint32_t i = 0; i < rows.count; i++) {
            HR_FOLD_ONE(storage, (void *)(rows.groups[i] + offset), data, rows.index[i]);
        }
    } else {
        for (uint32_t i = 0; i < rows.count; i++) {
            HR_FOLD_ONE(storage, (void *)(rows.groups[i] + offset), data, i);
        }
    }
}

static hr_status HR_NAME(const hr_states *states, const hr_vector *arguments,
                         const hr_grouped_rows *rows, hr_error *err) {
    (void)err;
#ifdef HR_FOLD_CODED
    if (rows->coded != NULL) {
        HR_FOLD_CODED(states, arguments, rows->coded);
        return HR_OK;
    }
#endif
    if (rows->groups == NULL) {
        HR_ASSERT(rows->count <= HR_CHUNK_ROWS);
        const hr_segments segments = {rows->segments, rows->count, rows->index};
        HR_FOLD_SEGMENTS(states, arguments, segments);
        return HR_OK;
    }
    switch (arguments->storage) {
#define HR_FOLD_CASE(storage)                                                                      \
    case storage:                                                                                  \
        HR_FOLD_LOCAL(HR_NAME, _rows)(storage, states->offset, arguments->data, *rows);            \
        return HR_OK;
        HR_FOLD_STORAGES(HR_FOLD_CASE)
#undef HR_FOLD_CASE
    default:
        HR_UNREACHABLE();
    }
}

#ifdef HR_FOLD_MERGE
static hr_status merge(const hr_states *states, char *const *into, char *const *from,
                       uint32_t count, hr_error *err) {
    (void)err;
    for (uint32_t i = 0; i < count; i++) {
        HR_FOLD_MERGE(hr_state(states, into[i]), hr_state(states, from[i]));
    }
    return HR_OK;
}
#endif

#undef HR_FOLD_MERGE
#undef HR_FOLD_INTEGERS
#undef HR_FOLD_JOIN
#undef HR_FOLD_LOCAL
#undef HR_FOLD_CODED
#undef HR_FOLD_ONE
#undef HR_FOLD_SEGMENTS
#undef HR_NAME
