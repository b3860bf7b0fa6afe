/* Counters. They are always kept, under the engine lock, and written out if GODWIT_STATS asks. */
#pragma once

#include <stdint.h>

/* X(name, what it counts) */
/* clang-format off */
#define COUNTERS(X) \
    X(messages_sent, "Messages sent, including those of collectives and those to this process.") \
    X(packets_sent, "Writes handed to a transport.") \
    X(header_bytes_sent, "Bytes sent that were not payload.") \
    X(payload_bytes_sent, "Bytes of payload sent, except by a single copy or RDMA.") \
    X(header_cache_hits, "Messages whose envelope was sent as one byte.") \
    X(internode_messages_sent, "Messages sent to another node.") \
    X(connections, "Other processes that this one sent to or heard from.") \
    X(progress_wakeups, "Times that the thread of independent progress took the engine.") \
    X(offload_passes, "Times that the thread of offload progress took the engine.") \
    X(single_copies, "Messages that this process copied to or from another's memory by itself.") \
    X(remote_reads, "Reads of another node's memory by RDMA, for messages, gets and locks.") \
    X(remote_writes, "Writes to another node's memory by RDMA, for puts and locks.") \
    X(upgraded_connections, "Peers that moved from datagrams to a reliable connection.") \
    X(unexpected_messages, "Messages that arrived before their receive.") \
    X(published_messages, "Messages of collectives that were read from memory that this process had published.") \
    X(pair_ring_frames, "Of packets_sent, those on shared memory that had no private ring.") \
    X(recycled_frames, "Of packets_sent, those on shared memory whose body went where this process had just read one.") \
    X(absence_checks, "Times that this process, being held up, looked whether another on its node needed waking.")
/* clang-format on */

#define COUNTER_FIELD(name, ...) uint64_t name;
extern struct stats {
    COUNTERS(COUNTER_FIELD)
} stats;

/* Writes FOLDER/rank-N.json, making the folder if need be. A failure is reported, and is no error of MPI's. */
void stats_write(const char *folder, int rank);
