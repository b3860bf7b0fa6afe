/* Matching: a queue of posted receives and a queue of unexpected messages, each in order of arrival.
 *
 * Most programs match at the head, so adding an entry is only a list append. When a search gets past the first few
 * entries, the rest are put in hash tables, one for each pattern of wildcards, and stay there until removed. A
 * receive is hashed under its own pattern, and a message under every pattern that has been searched for. */
#pragma once

#include "base/list.h"
#include "p2p/core/envelope.h"

struct match_table {
    struct match_slot *slots;
    size_t capacity, used;
};

struct match_queue {
    struct list order;
    struct match_table tables[PATTERNS];
    uint64_t serial;
};

struct match_entry *match_search_receives(struct match_queue *receives, const struct envelope *envelope);
struct match_entry *match_search_messages(struct match_queue *messages, struct envelope wanted);
void match_unhash(struct match_queue *queue, struct match_entry *entry);

INLINE bool match_empty(const struct match_queue *queue)
{
    return list_empty(&queue->order);
}

INLINE struct match_entry *match_entry_of(struct list *order)
{
    return CONTAINER_OF(order, struct match_entry, order);
}

/* The entry's envelope is already set. */
INLINE void match_add(struct match_queue *queue, struct match_entry *entry)
{
    entry->hashed = 0;
    list_append(&queue->order, &entry->order);
}

INLINE void match_remove(struct match_queue *queue, struct match_entry *entry)
{
    list_remove(&entry->order);
    if (UNLIKELY(entry->hashed))
        match_unhash(queue, entry);
}

/* The oldest receive that accepts a message, or NULL. */
INLINE struct match_entry *match_receive(struct match_queue *receives, const struct envelope *sent)
{
    if (UNLIKELY(match_empty(receives)))
        return NULL;

    struct match_entry *head = match_entry_of(receives->order.next);

    return LIKELY(envelope_matches(head->envelope, *sent)) ? head : match_search_receives(receives, sent);
}

/* The oldest message that a receive accepts, or NULL. */
INLINE struct match_entry *match_message(struct match_queue *messages, struct envelope wanted)
{
    return LIKELY(match_empty(messages)) ? NULL : match_search_messages(messages, wanted);
}
