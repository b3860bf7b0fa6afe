/* Datatypes: where the bytes of a message lie in memory. */
#pragma once

#include "base/table.h"
#include "datatype/builtin.h"
#include "datatype/layout.h"

struct datatype {
    struct object object; /* a predefined type's id is its enum builtin_type */
    bool committed;
    bool contiguous; /* any count of it is one run of bytes in signature order, from base + true_lb */
    bool laid;       /* over a Fortran section: see section.h */
    int64_t size;    /* bytes of data in one element */
    int64_t lb, extent, true_lb, true_extent;
    char *name;                   /* the user's, else NULL */
    struct attribute *attributes; /* kept by the API */

    /* The rest belongs to this folder and its API chapters. */
    bool predefined;           /* cannot be freed: the builtin types, and those chosen by Fortran precision */
    bool lb_marked, ub_marked; /* the bound comes from an explicit marker, which every type built on it inherits */
    bool askew;                /* some part lies at a distance that is no multiple of its alignment */
    uint8_t alignment;         /* the strictest among its basic elements */
    uint16_t operators;        /* a bit for each predefined one that op_check has found defined on it */
    int depth;                 /* of nested constructors */
    uint64_t census;           /* the latest that has counted its memory */
    int64_t elements;          /* basic ones, in one element */
    int64_t external_size;     /* `size` in external32 */
    struct datatype *uniform;  /* the one builtin type that it consists of, else NULL */
    struct recipe *recipe;     /* NULL for a basic type; a builtin pair has that of a struct */
    struct piece shape;        /* the bytes of one element */
    struct piece array;        /* the same, in a form whose further copies are the following elements */
};

extern struct table datatype_table;
extern struct datatype datatype_builtins[]; /* by enum builtin_type; in the table too */
extern struct datatype *const datatype_byte, *const datatype_int, *const datatype_int64;

static inline bool datatype_is_builtin(const struct datatype *type)
{
    return type->object.id < BUILTIN_TYPE_END;
}

/* Enters the predefined datatypes and operators in their tables, the first time it is called. */
void datatype_open(void);

/* Fills in the measures of a zeroed type that is one basic element. */
void datatype_build_basic(struct datatype *type, int64_t size, int alignment);

/* The user's name for it, else the standard's, else "". */
const char *datatype_name(const struct datatype *type);

/* The basic elements in the first `bytes` of an array of the type; -1 if those end inside one. */
int64_t datatype_elements_in(const struct datatype *type, int64_t bytes);

/* The inverse; -1 if the type is empty or the result would overflow. */
int64_t datatype_bytes_of(const struct datatype *type, int64_t elements);

/* An upper estimate of the memory that some datatypes keep alive, each counted once. It stops counting at `most`. */
struct census {
    uint64_t number;
    size_t bytes, most;
};

struct census census_begin(size_t most);
void census_add(struct census *census, struct datatype *type);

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
