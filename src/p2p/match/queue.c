#include "p2p/match/queue.h"

#include "base/memory.h"

/* How many entries are tried in order before hashing is worth its cost. */
enum { SCAN_LIMIT = 8 };

enum { WILD_SOURCE = 1, WILD_TAG = 2 };

/* Tables use linear probing. A slot holds the oldest entry with its key. */
struct match_slot {
    uint64_t hash;
    struct match_entry *oldest;
};

static int pattern_of(struct envelope wanted)
{
    return (wanted.source == ANY ? WILD_SOURCE : 0) | (wanted.tag == ANY ? WILD_TAG : 0);
}

static struct envelope key_of(struct envelope envelope, int pattern)
{
    return (struct envelope){envelope.context, pattern & WILD_SOURCE ? ANY : envelope.source,
                             pattern & WILD_TAG ? ANY : envelope.tag};
}

static uint64_t hash_of(struct envelope key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t mixed = (key.context * golden ^ ((uint64_t)key.source << 32 | (uint32_t)key.tag)) * golden;

    mixed = (mixed ^ mixed >> 32) * golden;
    return mixed >> 32;
}

/* The slot that holds a key, or the empty one where it would go. */
static struct match_slot *slot_for(const struct match_table *table, int pattern, struct envelope key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        struct match_slot *slot = &table->slots[at & (table->capacity - 1)];

        if (!slot->oldest || (slot->hash == hash && envelope_equal(key_of(slot->oldest->envelope, pattern), key)))
            return slot;
    }
}

static void grow(struct match_table *table, int pattern)
{
    struct match_table old = *table;

    table->capacity = old.capacity ? 2 * old.capacity : 64;
    table->slots = memory_zeroed(table->capacity, sizeof *table->slots);
    for (size_t at = 0; at < old.capacity; at++) {
        struct match_slot slot = old.slots[at];

        if (slot.oldest)
            *slot_for(table, pattern, key_of(slot.oldest->envelope, pattern), slot.hash) = slot;
    }
    free(old.slots);
}

static void table_insert(struct match_table *table, int pattern, struct match_entry *entry)
{
    if (2 * table->used > table->capacity || !table->capacity)
        grow(table, pattern);

    struct envelope key = key_of(entry->envelope, pattern);
    uint64_t hash = hash_of(key);
    struct match_slot *slot = slot_for(table, pattern, key, hash);

    entry->hashed |= 1 << pattern;
    if (slot->oldest) {
        list_append(&slot->oldest->same_key[pattern], &entry->same_key[pattern]);
    } else {
        list_init(&entry->same_key[pattern]);
        *slot = (struct match_slot){hash, entry};
        table->used++;
    }
}

/* Moves later slots back, so that no probe sequence has a hole. */
static void vacate(struct match_table *table, size_t hole)
{
    size_t mask = table->capacity - 1;

    for (size_t at = (hole + 1) & mask; table->slots[at].oldest; at = (at + 1) & mask) {
        if (((at - table->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].oldest = NULL;
    table->used--;
}

static void table_erase(struct match_table *table, int pattern, struct match_entry *entry)
{
    struct envelope key = key_of(entry->envelope, pattern);
    struct match_slot *slot = slot_for(table, pattern, key, hash_of(key));
    struct list *ring = &entry->same_key[pattern];

    if (list_empty(ring)) {
        vacate(table, (size_t)(slot - table->slots));
        return;
    }
    if (slot->oldest == entry)
        slot->oldest = CONTAINER_OF(ring->next - pattern, struct match_entry, same_key);
    list_remove(ring);
}

static struct match_entry *table_oldest(const struct match_table *table, int pattern, struct envelope envelope)
{
    struct envelope key = key_of(envelope, pattern);

    return table->used ? slot_for(table, pattern, key, hash_of(key))->oldest : NULL;
}

OUT_OF_LINE void match_unhash(struct match_queue *queue, struct match_entry *entry)
{
    for (unsigned left = entry->hashed; left; left &= left - 1)
        table_erase(&queue->tables[__builtin_ctz(left)], __builtin_ctz(left), entry);
}

/* Entries that lack all of those `hashed` bits form the tail of the queue. This is the first of them. */
static struct list *unhashed_tail(struct match_queue *queue, unsigned bits)
{
    struct list *node = &queue->order;

    while (node->previous != &queue->order && !(match_entry_of(node->previous)->hashed & bits))
        node = node->previous;
    return node;
}

OUT_OF_LINE struct match_entry *match_search_receives(struct match_queue *receives, const struct envelope *envelope)
{
    struct envelope sent = *envelope;
    struct list *node = receives->order.next, *end = &receives->order;
    struct match_entry *oldest = NULL;

    for (int tried = 0; tried < SCAN_LIMIT && node != end; tried++, node = node->next)
        if (envelope_matches(match_entry_of(node)->envelope, sent))
            return match_entry_of(node);
    if (node == end)
        return NULL;

    for (node = unhashed_tail(receives, ~0U); node != end; node = node->next) {
        struct match_entry *entry = match_entry_of(node);
        int pattern = pattern_of(entry->envelope);

        entry->serial = receives->serial++;
        table_insert(&receives->tables[pattern], pattern, entry);
    }
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        struct match_entry *entry = table_oldest(&receives->tables[pattern], pattern, sent);

        if (entry && (!oldest || entry->serial < oldest->serial))
            oldest = entry;
    }
    return oldest;
}

OUT_OF_LINE struct match_entry *match_search_messages(struct match_queue *messages, struct envelope wanted)
{
    struct list *node = messages->order.next, *end = &messages->order;
    int pattern = pattern_of(wanted);

    for (int tried = 0; tried < SCAN_LIMIT && node != end; tried++, node = node->next)
        if (envelope_matches(wanted, match_entry_of(node)->envelope))
            return match_entry_of(node);
    if (node == end)
        return NULL;

    for (node = unhashed_tail(messages, 1U << pattern); node != end; node = node->next)
        table_insert(&messages->tables[pattern], pattern, match_entry_of(node));
    return table_oldest(&messages->tables[pattern], pattern, wanted);
}
