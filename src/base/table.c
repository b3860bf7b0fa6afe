#include "base/table.h"

#include "base/error.h"
#include "base/memory.h"

static void grow(struct table *table)
{
    if (table->capacity == TABLE_LIMIT)
        error_fatal("more than %d MPI objects of one kind are alive. Free those that are no longer used.", TABLE_LIMIT);
    table->capacity = table->capacity ? 2 * table->capacity : 64;
    table->items = memory_resize(table->items, table->capacity, sizeof *table->items);
    table->vacant = memory_resize(table->vacant, table->capacity, sizeof *table->vacant);
}

uint32_t table_add(struct table *table, void *item)
{
    if (!table->vacant_count && table->size == table->capacity)
        grow(table);

    uint32_t id = table->vacant_count ? table->vacant[--table->vacant_count] : table->size++;

    table->items[id] = item;
    return id;
}

void table_remove(struct table *table, uint32_t id)
{
    table->items[id] = NULL;
    table->vacant[table->vacant_count++] = id;
}
