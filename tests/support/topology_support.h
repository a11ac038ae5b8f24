// topology_support.h: a machine with several NUMA nodes, made up on one that may have just one.
#pragma once

#include "base/topology.h"

// Every node has all the CPUs that the test may use, and the memory of the kernel's first node.
static inline hr_topology make_up_topology(uint32_t node_count) {
    hr_topology topology = {.node_count = node_count};
    for (uint32_t node = 0; node < node_count; node++) {
        HR_ASSERT(sched_getaffinity(0, sizeof(cpu_set_t), &topology.nodes[node].cpus) == 0);
    }
    return topology;
}
