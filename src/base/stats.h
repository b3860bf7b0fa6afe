/* Counters. They are always kept, under the engine lock, and written out if GODWIT_STATS asks. */
#pragma once

#include <stdint.h>

/* clang-format off */
#define COUNTERS(X) \
    X(messages_sent) X(packets_sent) X(header_bytes_sent) X(payload_bytes_sent) X(header_cache_hits) \
    X(internode_messages_sent) X(connections) X(progress_wakeups) X(offload_passes) X(single_copies) \
    X(unexpected_messages)
/* clang-format on */

#define COUNTER_FIELD(name) uint64_t name;
extern struct stats {
    COUNTERS(COUNTER_FIELD)
} stats;

/* Writes FOLDER/rank-N.json, making the folder if need be. A failure is reported, and is no error of MPI's. */
void stats_write(const char *folder, int rank);
