#include "base/table.h"

#include "base/error.h"
#include "base/memory.h"

#include <string.h>

static void grow(struct table *table)
{
    if (table->capacity == TABLE_LIMIT)
        error_fatal("more than %d MPI objects of one kind are alive. Free those that are no longer used.", TABLE_LIMIT);
    table->capacity = table->capacity ? 2 * table->capacity : 64;

    /* A query with no lock may still be reading the old array. So that is kept, behind a link before the first item. */
    void **linked = memory_resize(NULL, 1 + (size_t)table->capacity, sizeof *linked);

    linked[0] = table->items ? table->items - 1 : NULL;
    if (table->items)
        memcpy(linked + 1, table->items, table->size * sizeof *linked);
    __atomic_store_n(&table->items, linked + 1, __ATOMIC_RELEASE);
    table->vacant = memory_resize(table->vacant, table->capacity, sizeof *table->vacant);
}

uint32_t table_add(struct table *table, void *item)
{
    if (!table->vacant_count && table->size == table->capacity)
        grow(table);

    uint32_t id = table->vacant_count ? table->vacant[--table->vacant_count] : table->size;

    table->items[id] = item;
    if (id == table->size)
        __atomic_store_n(&table->size, id + 1, __ATOMIC_RELEASE);
    return id;
}

void table_remove(struct table *table, uint32_t id)
{
    table->items[id] = NULL;
    table->vacant[table->vacant_count++] = id;
}
