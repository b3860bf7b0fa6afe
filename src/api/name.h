/* The names that users give to objects. One is kept as allocated text, or as NULL until it is set. */
#pragma once

#include "api/args.h"
#include "base/memory.h"

#include <string.h>

/* As the standard asks, a long name is cut short, and spaces at the end do not count. */
static inline int name_set(char **kept, const char *name)
{
    TRY(arg_pointer(name, "name"));

    size_t length = strnlen(name, MPI_MAX_OBJECT_NAME - 1);

    while (length && name[length - 1] == ' ')
        length--;
    free(*kept);
    *kept = memcpy(memory_zeroed(length + 1, 1), name, length);
    return OK;
}

static inline int name_get(const char *kept, char *name, int *length)
{
    TRY(arg_pointer(name, "name"));
    *length = (int)(stpcpy(name, kept ? kept : "") - name);
    return OK;
}
