/* Numbers for objects. A handle of any ABI is a kind and such a number, so a wild handle is refused without
 * being followed, and converting one to an integer needs no state. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

enum { TABLE_LIMIT = 1 << 26 };

/* All zeros is an empty table. Numbers are given from 0 upward, and removed ones are given again. */
struct table {
    void **items;
    uint32_t size, capacity;
    uint32_t *vacant, vacant_count;
};

uint32_t table_add(struct table *table, void *item);
void table_remove(struct table *table, uint32_t id);

/* NULL if no item has that number. It needs no lock for an item that stays meanwhile. */
static inline void *table_find(const struct table *table, uintptr_t id)
{
    return LIKELY(id < __atomic_load_n(&table->size, __ATOMIC_ACQUIRE))
               ? __atomic_load_n(&table->items, __ATOMIC_ACQUIRE)[id]
               : NULL;
}

/* The start of every counted object. It keeps its number until the last reference goes. */
struct object {
    uint32_t id;
    int references;     /* all of them: the user's handles, other objects, operations under way */
    atomic_int handles; /* those that the user may still pass to MPI */
};
