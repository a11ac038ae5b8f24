// heap.h: a pairing heap whose nodes are embedded in their owners, so that it never allocates.
#pragma once

#include "base/base.h"

typedef struct hr_heap_node hr_heap_node;

struct hr_heap_node {
    int64_t rank; // Must not change while the node is in a heap.
    hr_heap_node *child;
    hr_heap_node *next;
    hr_heap_node *previous; // The sibling before; or, for a first child, the parent.
};

// Zero is empty.
typedef struct {
    hr_heap_node *lowest;
} hr_heap;

void hr_heap_add(hr_heap *heap, hr_heap_node *node);
void hr_heap_remove(hr_heap *heap, hr_heap_node *node);
