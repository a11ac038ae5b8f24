// machine.h: how much of the machine this process may use, within its cgroup's limits.
#pragma once

#include "base/base.h"

uint64_t hr_machine_memory_bytes(void);
uint32_t hr_machine_cpu_count(void);
