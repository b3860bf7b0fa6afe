/* The sizes at which one collective algorithm gives way to another. GODWIT_THRESHOLDS overrides them. */
#pragma once

#include <stdint.h>

/* X(name, default, least) */
/* clang-format off */
#define THRESHOLDS(X) \
    X(few_ranks, 16, 0)           /* each can afford a message to each */ \
    X(fan, 8, 2)                  /* the most parts of one tier of a node's tree */ \
    X(tiny_bytes, 256, 0)         /* worth forwarding many times to save messages */ \
    X(short_bytes, 2 << 10, 0)    /* costs less to move than a round does */ \
    X(publish_bytes, 2 << 10, 1)  /* costs more to copy again than to read from the sender's memory */ \
    X(long_bytes, 16 << 10, 0)    /* costs more to move than a round does */ \
    X(segment_bytes, 64 << 10, 1) /* a pipeline's least segment */
/* clang-format on */

#define THRESHOLD_FIELD(name, ...) int64_t name;
extern struct thresholds {
    THRESHOLDS(THRESHOLD_FIELD)
} thresholds;

/* Checks the setting and applies it. */
int thresholds_load(void);
