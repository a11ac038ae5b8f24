// arithmetic.inc: the loops of every operator on floats of type HR_T, none of which can fail.
static bool HR_NAME(const hr_call *call) {
    const HR_T *a = call->arguments[0].data;
    const HR_T *b = call->arguments[call->argument_count - 1].data;
    HR_T *restrict out = call->out;
    const uint32_t count = call->count;
#define HR_COMPUTE(result)                                                                         \
    for (uint32_t row = 0; row < count; row++) {                                                   \
        out[row] = (result);                                                                       \
    }                                                                                              \
    return true
    if (call->argument_count == 1) {
        HR_COMPUTE(-a[row]);
    }
    switch (operator_of(call)) {
    case HR_ADD:
        HR_COMPUTE(a[row] + b[row]);
    case HR_SUBTRACT:
        HR_COMPUTE(a[row] - b[row]);
    case HR_MULTIPLY:
        HR_COMPUTE(a[row] * b[row]);
    case HR_REMAINDER:
        HR_COMPUTE((HR_T)fmod((double)a[row], (double)b[row]));
    default:
        HR_COMPUTE(a[row] / b[row]);
    }
#undef HR_COMPUTE
}
#undef HR_T
#undef HR_NAME
