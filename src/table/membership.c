#include "table/membership.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "io/walk.h"
#include "table/listing.h"

// Goes up from the file, for as long as a listing would come down the same way.
static bool is_reached_from(const struct stat *folder, const char *path) {
    char above[2 * PATH_MAX];
    snprintf(above, sizeof above, "%s", path);
    for (char *slash; (slash = strrchr(above, '/')) != NULL && !hr_is_hidden_name(slash + 1);) {
        struct stat status;
        slash[1] = '\0';
        if (stat(above, &status) == 0 && hr_is_same_file(&status, folder)) {
            return true;
        }
        *slash = '\0';
    }
    return false;
}

static bool would_list_as(const struct stat *folder, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash != NULL && !hr_listing_is_side_file(slash + 1) && is_reached_from(folder, path);
}

bool hr_folder_would_list(const char *folder, const char *path) {
    if (hr_s3_is_url(folder) || hr_s3_is_url(path)) {
        return strncmp(path, folder, strlen(folder)) == 0 && path[strlen(folder)] == '/';
    }
    struct stat status;
    if (stat(folder, &status) != 0) {
        return false;
    }
    char real[PATH_MAX];
    if (would_list_as(&status, path) ||
        (realpath(path, real) != NULL && would_list_as(&status, real))) {
        return true;
    }
    // The file itself may be missing, or be a link that leads out of the folder.
    char copy[PATH_MAX];
    char whole[2 * PATH_MAX];
    const char *slash = strrchr(path, '/');
    snprintf(copy, sizeof copy, "%s", path);
    if (realpath(dirname(copy), real) == NULL) {
        return false;
    }
    snprintf(whole, sizeof whole, "%s/%s", real, slash != NULL ? slash + 1 : path);
    return would_list_as(&status, whole);
}
