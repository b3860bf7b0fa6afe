/* A stretch of a buffer's packed form, told as a flat list of evenly spaced runs. That is how a datatype travels to
 * another process: a piece at a time, in bounded room, and in a form whose bounds the receiver can check. */
#pragma once

#include "datatype/datatype.h"

struct stride {
    int64_t offset, spacing;
    uint32_t bytes, count; /* `count` runs, each of `bytes` */
};

/* Describes `*bytes`, fewer than 2^32, of an array of the type, from that byte `offset` of its packed form. Returns the
 * number of strides. If `room` is too few, it lowers `*bytes` to what they hold. */
size_t strides_describe(const struct datatype *type, size_t offset, size_t *bytes, struct stride *strides, size_t room);

/* Bytes in memory: those of the strides, counted from `base`, or with no strides a single run there. */
struct spread {
    char *base;
    size_t bytes;
    const struct stride *strides;
    size_t count;
};

void spread_gather(struct spread from, void *packed);
void spread_scatter(struct spread to, const void *packed);
