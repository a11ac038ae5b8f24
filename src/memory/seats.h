// seats.h: lets an engine's workers allocate without writing to what they all share.
#pragma once

#include "base/topology.h"
#include "memory/memory.h"

// Gives each worker a stock of credit and pages (stock.h), and each node a pool. Copies `topology`.
// Call it while no other thread allocates.
HR_MUST_USE hr_status hr_memory_seat_workers(hr_memory *budget, const hr_topology *topology,
                                             uint32_t worker_count, hr_error *err);
// It lasts as long as the budget, and has one node until workers are seated.
const hr_topology *hr_memory_topology(const hr_memory *memory);
