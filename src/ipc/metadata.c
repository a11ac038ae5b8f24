#include "ipc/metadata.h"

hr_ipc_cursor hr_ipc_enter_field(hr_ipc_cursor start, const hr_type *type) {
    start.node++;
    switch (type->kind) {
    case HR_TYPE_NULL:
    case HR_TYPE_RUN_END:
        break;
    case HR_TYPE_STRUCT:
        start.buffer += 1;
        break;
    case HR_TYPE_UNION:
        start.buffer += type->layout == HR_LAYOUT_DENSE ? 2 : 1;
        break;
    case HR_TYPE_STRING:
    case HR_TYPE_BINARY:
        start.buffer += type->layout == HR_LAYOUT_VIEW || type->layout == HR_LAYOUT_FIXED ? 2 : 3;
        start.view += type->layout == HR_LAYOUT_VIEW;
        break;
    case HR_TYPE_LIST:
        if (type->layout == HR_LAYOUT_VIEW || type->layout == HR_LAYOUT_LARGE_VIEW) {
            start.buffer += 3;
        } else {
            start.buffer += type->layout == HR_LAYOUT_FIXED ? 1 : 2;
        }
        break;
    default:
        start.buffer += 2;
    }
    return start;
}

hr_ipc_cursor hr_ipc_skip_field(hr_ipc_cursor start, const hr_type *type) {
    hr_ipc_cursor next = hr_ipc_enter_field(start, type);
    for (uint32_t i = 0; type->kind != HR_TYPE_DICTIONARY && i < type->field_count; i++) {
        next = hr_ipc_skip_field(next, type->fields[i].type);
    }
    return next;
}

const char *hr_codec_name(hr_codec codec) {
    static const char *const names[] = {"none", "lz4", "zstd"};
    return names[codec];
}
