/* Recipes: a derived datatype as the call that made it. A type keeps its recipe, which answers MPI_Type_get_contents,
 * gives its signature, and is all that another process needs to build the same type. */
#pragma once

#include "datatype/datatype.h"

/* clang-format off */
#define COMBINERS(X) \
    X(DUP)            /* (no numbers) */ \
    X(CONTIGUOUS)     /* count */ \
    X(VECTOR)         /* count, length, stride */ \
    X(HVECTOR)        /* the same, with the stride in bytes */ \
    X(INDEXED)        /* count, lengths[count], displacements[count] */ \
    X(HINDEXED)       /* the same, with displacements in bytes */ \
    X(INDEXED_BLOCK)  /* count, length, displacements[count] */ \
    X(HINDEXED_BLOCK) /* the same, with displacements in bytes */ \
    X(STRUCT)         /* as HINDEXED, with a type for each block */ \
    X(SUBARRAY)       /* n, sizes[n], subsizes[n], starts[n], order */ \
    X(DARRAY)         /* processes, rank, n, sizes[n], distributions[n], arguments[n], grid[n], order */ \
    X(RESIZED)        /* lb, extent */ \
    X(F90_REAL)       /* precision, range; the type of these three is the basic one that was chosen */ \
    X(F90_COMPLEX)    /* precision, range */ \
    X(F90_INTEGER)    /* range */
/* clang-format on */

#define COMBINER_ENUMERATOR(name) COMBINER_##name,
enum combiner { COMBINERS(COMBINER_ENUMERATOR) };

enum array_order { ORDER_C, ORDER_FORTRAN };
enum distribution { DISTRIBUTE_NONE, DISTRIBUTE_BLOCK, DISTRIBUTE_CYCLIC };
#define DISTRIBUTE_DEFAULT INT64_MIN

/* Packing and freeing recurse once for each level, so this bounds the stack that they need. */
enum { DEPTH_LIMIT = 4096 };

struct recipe {
    enum combiner combiner;
    bool large; /* made by a large-count call */
    int64_t number_count, type_count;
    struct datatype **types;
    int64_t numbers[];
};

/* Zeroed, and in one block for free(). */
struct recipe *recipe_new(enum combiner combiner, int64_t number_count, int64_t type_count);

/* Checks the recipe's values and fills in a zeroed type from it, all but its `object`. The type takes the recipe over,
 * with a reference to each type in it; on failure the recipe is freed. */
int datatype_build(struct datatype *type, struct recipe *recipe);

/* The same for a new type, which has one handle. */
int datatype_create(struct recipe *recipe, struct datatype **created);

/* A committed type for Godwit's own use, with one reference and no handle. Failure is fatal, and names `subject`. */
struct datatype *datatype_create_own(struct recipe *recipe, const char *subject);

/* A type's signature is a series of blocks, each so many elements of one of its recipe's types. */
static inline int64_t signature_length(const struct datatype *type, int64_t block)
{
    const struct recipe *recipe = type->recipe;

    if (!recipe->types[block]->size)
        return 0;
    return recipe->combiner == COMBINER_STRUCT ? recipe->numbers[1 + block] : type->size / recipe->types[0]->size;
}
