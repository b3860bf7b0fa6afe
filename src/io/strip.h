/* Strips: where a stretch of a datatype's packed form lies, in a file or in memory. A list of them costs one entry for
 * each row of evenly spaced runs, and holds no pointer, so it can be sent to another process. */
#pragma once

#include "datatype/buffer.h"

enum direction { READING, WRITING };

/* All zeros is an empty list. Its owner frees `items`. */
struct strips {
    struct strip *items;
    int64_t count, capacity;
    int64_t runs;
};

static inline int64_t strip_end(const struct strip *strip)
{
    return strip->offset + (strip->count - 1) * strip->stride + strip->bytes;
}

/* Makes the list that of `bytes` from `position` in the packed form of an array of `type` that lies at `origin`. */
void strips_list(struct strips *strips, const struct datatype *type, int64_t origin, int64_t position, int64_t bytes);

/* Where that one byte lies, for an array at 0. */
int64_t strips_locate(const struct datatype *type, int64_t position);

/* Copies between `window`, which stands for the file from offset `origin`, and the packed form of `data` from
 * `position`. Writing fills the window. */
void strips_copy(const struct strips *strips, enum direction way, char *window, int64_t origin, struct buffer data,
                 int64_t position);

/* How the runs of one element follow each other. */
enum run_order { RUNS_APART, RUNS_OVERLAP, RUNS_FALL };

struct survey {
    enum run_order order; /* the worst that occurs */
    int64_t runs;
    int64_t last, end; /* where the last run starts and the farthest ends, from the start of the first */
};

struct survey strips_survey(const struct piece *piece);
