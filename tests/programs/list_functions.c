// Prints each name in the catalogues of scalar, aggregate and window functions, on a line.
#include <stdio.h>

#include "aggregate/aggregate.h"
#include "expr/expr.h"
#include "plan/window.h"

static void print_names(const char *(*name_at)(size_t)) {
    for (size_t i = 0; name_at(i) != NULL; i++) {
        puts(name_at(i));
    }
}

int main(void) {
    print_names(hr_function_name_at);
    print_names(hr_aggregate_name_at);
    print_names(hr_window_function_name_at);
    return 0;
}
