// topology.h: the machine's NUMA nodes, and where among them a thread works.
#pragma once

#include <sched.h>

#include "base/base.h"

#define HR_NODE_COUNT_MAX 16
// What different threads write is kept this far apart. Many CPUs fetch cache lines in pairs.
#define HR_CACHE_LINE_BYTES 128

// The engine counts nodes from 0, whatever the kernel calls them. With one node, nothing is bound.
typedef struct hr_topology {
    uint32_t node_count;
    struct {
        int id; // The kernel's.
        cpu_set_t cpus;
    } nodes[HR_NODE_COUNT_MAX];
} hr_topology;

// The nodes whose CPUs the process may use. It gives just one where the kernel places better:
// if the workers are too few to fill those CPUs, or the user has set a memory policy.
void hr_topology_read(uint32_t worker_count, hr_topology *out);

// Each node gets a run of workers, in proportion to its CPUs.
uint32_t hr_topology_node_of(const hr_topology *topology, uint32_t worker, uint32_t worker_count);
// Asks that pages which are yet to be touched come from `node`, while it has any.
void hr_topology_prefer(const hr_topology *topology, uint32_t node, void *pages, size_t size_bytes);

typedef struct {
    uint32_t node;
    uint32_t number; // A worker's, from 1. It is 0 in any other thread.
} hr_seat;

// Makes the calling thread that worker, and keeps it on the CPUs of its node.
void hr_seat_take(const hr_topology *topology, uint32_t worker, uint32_t worker_count);
hr_seat hr_seat_of_thread(void);
