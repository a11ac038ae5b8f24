// temporary.h: files without a name, which vanish however the process ends.
#pragma once

// Returns a descriptor for reading and writing, or -1 with errno set.
int hr_temporary_file_create(const char *folder);
