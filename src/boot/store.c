/* An entry is one block: the key, its terminator, then the value. So it compares like its key. */
#include "boot/store.h"

#include "base/error.h"
#include "base/memory.h"

#include <search.h>
#include <string.h>

static int key_compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

void store_put(struct store *store, const char *key, const char *value)
{
    size_t key_bytes = strlen(key) + 1, value_bytes = strlen(value) + 1;
    char *entry = memory_resize(NULL, 1, key_bytes + value_bytes);

    memcpy(mempcpy(entry, key, key_bytes), value, value_bytes);
    char **slot = tsearch(entry, &store->tree, key_compare);
    if (!slot)
        error_fatal("out of memory for the job's key-value store. Give the job more memory.");
    if (*slot != entry)
        free(*slot);
    *slot = entry;
}

const char *store_get(const struct store *store, const char *key)
{
    char **slot = tfind(key, &store->tree, key_compare);

    return slot ? *slot + strlen(key) + 1 : NULL;
}

void store_clear(struct store *store)
{
    tdestroy(store->tree, free);
    store->tree = NULL;
}
