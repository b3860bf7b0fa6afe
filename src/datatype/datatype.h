/* Datatypes: where the bytes of a message lie in memory. */
#pragma once

#include "base/table.h"
#include "datatype/builtin.h"

/* The rest of Godwit reads the fields below; the others belong to this folder. */
struct datatype {
    struct object object; /* a predefined type's id is its enum builtin_type */
    bool committed;
    bool dense;   /* any count of it is one run of bytes in signature order, from base + true_lb */
    int64_t size; /* bytes of data in one element */
    int64_t lb, extent, true_lb, true_extent;
    char *name;                   /* the user's, else NULL */
    struct attribute *attributes; /* kept by the API */
};

extern struct table datatype_table;
extern struct datatype *const datatype_byte, *const datatype_int, *const datatype_int64;

/* Enters the predefined datatypes and operators in their tables, the first time it is called. */
void datatype_open(void);

void datatype_destroy(struct datatype *type);

static inline void datatype_retain(struct datatype *type)
{
    type->object.references++;
}

static inline void datatype_release(struct datatype *type)
{
    if (UNLIKELY(--type->object.references == 0))
        datatype_destroy(type);
}
