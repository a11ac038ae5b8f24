#include "cache/heap.h"

// Joins two trees, either of which may be NULL. The sibling links of the root are left as found.
static hr_heap_node *meld(hr_heap_node *a, hr_heap_node *b) {
    if (a == NULL || b == NULL) {
        return a == NULL ? b : a;
    }
    hr_heap_node *const parent = b->rank < a->rank ? b : a;
    hr_heap_node *const child = parent == a ? b : a;
    child->previous = parent;
    child->next = parent->child;
    if (child->next != NULL) {
        child->next->previous = child;
    }
    parent->child = child;
    return parent;
}

// Melds in pairs from the left, then the pairs from the right, which is what keeps the trees flat.
static hr_heap_node *meld_siblings(hr_heap_node *first) {
    hr_heap_node *pairs = NULL;
    while (first != NULL) {
        hr_heap_node *const second = first->next;
        hr_heap_node *const rest = second == NULL ? NULL : second->next;
        hr_heap_node *const pair = meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    hr_heap_node *root = NULL;
    while (pairs != NULL) {
        hr_heap_node *const rest = pairs->next;
        root = meld(root, pairs);
        pairs = rest;
    }
    return root;
}

void hr_heap_add(hr_heap *heap, hr_heap_node *node) {
    node->child = NULL;
    heap->lowest = meld(heap->lowest, node);
}

void hr_heap_remove(hr_heap *heap, hr_heap_node *node) {
    hr_heap_node *const children = meld_siblings(node->child);
    if (node == heap->lowest) {
        heap->lowest = children;
        return;
    }
    *(node->previous->child == node ? &node->previous->child : &node->previous->next) = node->next;
    if (node->next != NULL) {
        node->next->previous = node->previous;
    }
    heap->lowest = meld(heap->lowest, children);
}
