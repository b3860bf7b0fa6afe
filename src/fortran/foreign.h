/* What other MPIs' modules keep in their libraries. The generator gives these the names that programs bind. */
#pragma once

#include "fortran/convert.h"

#include <string.h>

static int handles_equal(const int *left, const int *right)
{
    return *left == *right;
}

static int handles_differ(const int *left, const int *right)
{
    return *left != *right;
}

/* MPI_Sizeof has a specific procedure for each type and rank. */
#define SIZE_IS(bytes) \
    static __attribute__((unused)) void size_is_##bytes(const void *x, int *size, int *ierror) \
    { \
        (void)x; \
        *size = (bytes); \
        if (ierror) \
            *ierror = MPI_SUCCESS; \
    }

SIZE_IS(1)
SIZE_IS(2)
SIZE_IS(4)
SIZE_IS(8)
SIZE_IS(16)
SIZE_IS(32)

static __attribute__((unused)) int handle_itself(int handle)
{
    return handle;
}

static __attribute__((unused)) void status_assign(MPI_Status *to, const MPI_Status *from)
{
    *to = *from;
}

/* A constant of a derived type has an address in its module's library. */
#define HANDLE_VARIABLE(name, value) EXPORTED const int name = (int)(value)

struct type_table {
    int hash;
    size_t bytes;
    const void *parent, *initial;
    void (*copy)(const void *from, void *to);
    procedure *finalize, *deallocate;
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `held` is a type */
#define TYPE_TABLE(module, name, held, hash) \
    EXPORTED held module##__def_init_##name; \
    EXPORTED void module##__copy_##name(const void *from, void *to) \
    { \
        memcpy(to, from, sizeof(held)); \
    } \
    EXPORTED struct type_table module##__vtab_##name = { \
        hash, sizeof(held), NULL, &module##__def_init_##name, module##__copy_##name, NULL, NULL}
/* NOLINTEND(bugprone-macro-parentheses) */
