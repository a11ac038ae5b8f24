// ingest_sweep MODE FOLDER INPUT... [-- OPTION VALUE...]
//
// Makes the Nth allocation of an ingest fail, for every N, and then repeats the ingest with no
// fault. Each N has a table of its own, FOLDER/N. Closing the engine asserts that nothing leaked.
// Prints the number of tries. MODE is "once", or "always" to fail every later allocation too.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/engine.h"
#include "api/front_end.h"

typedef struct {
    const char *const *paths;
    size_t path_count;
    const char *const *options;
} job;

static hr_status ingest(hr_engine *engine, const job *what, const char *folder, hr_error *err) {
    hr_ingest *handle;
    HR_TRY(hr_ingest_open(engine, folder, what->options, &handle, err));
    const hr_status status = hr_ingest_paths(handle, what->paths, what->path_count, err);
    hr_ingest_close(handle);
    return status;
}

static void require(bool condition, long nth, const hr_error *err) {
    if (!condition) {
        (void)fprintf(stderr, "at fault %ld: %s\n", nth, err->message);
        _Exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv) {
    job what = {.paths = (const char *const *)argv + 3};
    while (3 + (int)what.path_count < argc && strcmp(what.paths[what.path_count], "--") != 0) {
        what.path_count++;
    }
    what.options = 3 + (int)what.path_count < argc ? what.paths + what.path_count + 1 : NULL;
    hr_error err = {0};
    hr_engine *engine = NULL;
    const char *const settings[] = {"threads", "1", "memory", "64M", "io", "pread", NULL};
    require(what.path_count > 0 && hr_engine_open(settings, &engine, &err) == HR_OK, 0, &err);
    hr_fault *fault = hr_memory_fault(engine->store.memory);
    long nth = 0;
    for (bool was_reached = true; was_reached;) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/%ld", argv[2], ++nth);
        hr_fault_arm(fault, nth, strcmp(argv[1], "always") == 0);
        const hr_status status = ingest(engine, &what, folder, &err);
        was_reached = fault->fired;
        hr_fault_arm(fault, 0, false);
        require(status == HR_OK || (status == HR_NO_MEMORY && was_reached), nth, &err);
        require(status == HR_OK || ingest(engine, &what, folder, &err) == HR_OK, nth, &err);
    }
    hr_engine_close(engine);
    printf("%ld\n", nth);
    return EXIT_SUCCESS;
}
