#include "base/topology.h"

#include <numa.h>
#include <numaif.h>
#include <pthread.h>

static _Thread_local hr_seat own_seat;

static bool has_default_policy(void) {
    int policy = MPOL_DEFAULT;
    return get_mempolicy(&policy, NULL, 0, NULL, 0) == 0 && policy == MPOL_DEFAULT;
}

// False if the nodes are too many, or one of the CPUs has none.
static bool add_nodes(const cpu_set_t *usable, hr_topology *topology) {
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, usable)) {
            continue;
        }
        const int id = numa_node_of_cpu(cpu);
        uint32_t node = 0;
        while (node < topology->node_count && topology->nodes[node].id != id) {
            node++;
        }
        if (id < 0 || node == HR_NODE_COUNT_MAX) {
            return false;
        }
        topology->node_count = HR_MAX(topology->node_count, node + 1);
        topology->nodes[node].id = id;
        CPU_SET(cpu, &topology->nodes[node].cpus);
    }
    return true;
}

void hr_topology_read(uint32_t worker_count, hr_topology *out) {
    // libnuma fills its tables on first use, and does not guard them.
    static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;
    *out = (hr_topology){0};
    cpu_set_t usable;
    pthread_mutex_lock(&library_lock);
    if (numa_available() < 0 || numa_max_node() == 0 || !has_default_policy() ||
        sched_getaffinity(0, sizeof usable, &usable) != 0 ||
        worker_count < (uint32_t)CPU_COUNT(&usable) || !add_nodes(&usable, out)) {
        *out = (hr_topology){.node_count = 1};
    }
    pthread_mutex_unlock(&library_lock);
}

uint32_t hr_topology_node_of(const hr_topology *topology, uint32_t worker, uint32_t worker_count) {
    uint64_t cpu_count = 0;
    for (uint32_t node = 0; node < topology->node_count; node++) {
        cpu_count += (uint64_t)CPU_COUNT(&topology->nodes[node].cpus);
    }
    int cpu = (int)(worker * cpu_count / worker_count);
    uint32_t node = 0;
    for (; node + 1 < topology->node_count; node++) {
        cpu -= CPU_COUNT(&topology->nodes[node].cpus);
        if (cpu < 0) {
            break;
        }
    }
    return node;
}

// A refusal, here and below, costs only speed. libnuma's own calls would print it.
void hr_topology_prefer(const hr_topology *topology, uint32_t node, void *pages,
                        size_t size_bytes) {
    if (topology->node_count > 1) {
        nodemask_t nodes = {0};
        struct bitmask mask = {.size = NUMA_NUM_NODES, .maskp = nodes.n};
        numa_bitmask_setbit(&mask, (unsigned)topology->nodes[node].id);
        (void)mbind(pages, size_bytes, MPOL_PREFERRED, mask.maskp, mask.size + 1, 0);
    }
}

void hr_seat_take(const hr_topology *topology, uint32_t worker, uint32_t worker_count) {
    own_seat = (hr_seat){hr_topology_node_of(topology, worker, worker_count), worker + 1};
    if (topology->node_count > 1) {
        (void)sched_setaffinity(0, sizeof(cpu_set_t), &topology->nodes[own_seat.node].cpus);
    }
}

hr_seat hr_seat_of_thread(void) {
    return own_seat;
}
