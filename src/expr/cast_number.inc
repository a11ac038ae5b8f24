// cast_number.inc: a loop that converts booleans or integers of any width to HR_T, which holds
// them.
static bool HR_NAME(const hr_call *call) {
    const void *in = call->arguments[0].data;
    HR_T *restrict out = call->out;
    const uint32_t count = call->count;
#define HR_CONVERT(type)                                                                           \
    for (uint32_t row = 0; row < count; row++) {                                                   \
        out[row] = (HR_T)((const type *)in)[row];                                                  \
    }                                                                                              \
    return true
    switch (call->arguments[0].storage) {
    case HR_STORAGE_I8:
        HR_CONVERT(int8_t);
    case HR_STORAGE_I16:
        HR_CONVERT(int16_t);
    case HR_STORAGE_I32:
        HR_CONVERT(int32_t);
    case HR_STORAGE_I64:
        HR_CONVERT(int64_t);
    case HR_STORAGE_U16:
        HR_CONVERT(uint16_t);
    case HR_STORAGE_U32:
        HR_CONVERT(uint32_t);
    case HR_STORAGE_U64:
        HR_CONVERT(uint64_t);
    default:
        HR_CONVERT(uint8_t);
    }
#undef HR_CONVERT
}
#undef HR_T
#undef HR_NAME
