// comparison.inc: a loop that compares two vectors of HR_T. NaN is left to the row function.
static bool HR_NAME(const hr_call *call) {
    const int outcomes = ((const key_order *)call->state)->outcomes;
    const uint8_t if_less = (outcomes & HR_LESS) != 0;
    const uint8_t if_equal = (outcomes & HR_EQUAL) != 0;
    const uint8_t if_greater = (outcomes & HR_GREATER) != 0;
    const HR_T *a = call->arguments[0].data;
    const HR_T *b = call->arguments[1].data;
    uint8_t *restrict out = call->out;
    uint8_t ordered = 1;
    for (uint32_t row = 0, count = call->count; row < count; row++) {
        const uint8_t less = a[row] < b[row];
        const uint8_t equal = a[row] == b[row];
        const uint8_t greater = a[row] > b[row];
        out[row] = (less & if_less) | (equal & if_equal) | (greater & if_greater);
        ordered &= less | equal | greater;
    }
    return ordered;
}
#undef HR_T
#undef HR_NAME
