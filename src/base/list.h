/* Circular doubly linked lists, embedded in their items. A list's head is a node that belongs to no item. */
#pragma once

#include "base/compiler.h"

struct list {
    struct list *next, *previous;
};

/* clang-format off */
#define LIST_INIT(head) {&(head), &(head)}
/* clang-format on */

/* The body may remove `node`, and no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is declared here */
#define LIST_EACH(node, head) \
    for (struct list *node = (head)->next, *node##_next = node->next; node != (head); \
         node = node##_next, node##_next = node->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *head)
{
    head->next = head->previous = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_append(struct list *head, struct list *node)
{
    struct list *last = head->previous;

    node->next = head;
    node->previous = last;
    last->next = node;
    head->previous = node;
}

static inline void list_remove(struct list *node)
{
    struct list *next = node->next, *previous = node->previous;

    previous->next = next;
    next->previous = previous;
}

/* Removes a node and leaves it as an empty list, which says that it is on none. */
static inline void list_detach(struct list *node)
{
    list_remove(node);
    list_init(node);
}
