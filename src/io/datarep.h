/* Data representations: how basic elements are stored in a file. */
#pragma once

#include "io/strip.h"

struct datarep {
    const char *name;
    /* The bytes that a basic type takes in a file; NULL if that is its size in memory. */
    int (*measure)(const struct datarep *rep, struct datatype *basic, int64_t *bytes);
    /* Converts `count` basic elements of `data`, from the one numbered `first`. NULL, for either direction, if the
     * bytes are moved as they are. Like `measure`, it may let go of the lock. */
    int (*convert[2])(const struct datarep *rep, enum direction way, struct buffer data, int64_t first, int64_t count,
                      char *stored);
    int64_t most; /* elements in one conversion */
    bool of_user; /* only an application thread may call those functions */

    struct datatype *basics[BUILTIN_TYPE_END]; /* as stored, each once it has been measured */
    struct datarep *next;
};

/* NULL if there is none of that name. */
struct datarep *datarep_find(const char *name);

/* It must last as long as the process. */
void datarep_register(struct datarep *rep);

/* Gives a reference to the type as it lies in a file: displacements that are counted in elements scale with them. */
int datarep_type(struct datarep *rep, struct datatype *type, struct datatype **stored);

/* Converts the whole basic elements in the first `bytes` of `stored`, which is an array of `stored_type`. */
int datarep_convert(const struct datarep *rep, enum direction way, struct buffer data,
                    const struct datatype *stored_type, char *stored, int64_t bytes);

/* The whole basic elements in the first `bytes` of an array of the type. */
int64_t datarep_elements(const struct datatype *stored_type, int64_t bytes);
