// membership.h: whether a file would be part of the table in a folder, without listing that.
#pragma once

#include "base/base.h"

// Both are local paths, which may go through links, or both are URLs. The file need not exist yet.
bool hr_folder_would_list(const char *folder, const char *path);
