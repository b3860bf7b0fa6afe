/* What ranks tell Godwit's mpiexec about themselves: where they wait, when it asks, and their statistics at the end.
 *
 * These travel as packets on a socket of their own, since PMI has no room for a question from the launcher. A rank
 * makes that socket when it first needs it, so a short job never does. A question is the number of its round. */
#pragma once

#include "base/compiler.h"

/* mpiexec --stats sets it for the ranks. */
#define INQUIRY_STATS_VARIABLE "PMI_GODWIT_STATS"

enum packet_kind { PACKET_ANSWER, PACKET_SUMMARY };
enum { NAME_BYTES = 128, ANSWER_FACTS = 32, SIZE_CLASSES = 8, BUSIEST_PAIRS = 5 };
enum { FACT_ANY = -1, FACT_UNKNOWN = -2 };

/* What the program knows a communicator as. On all but the first, ranks and names are its own, and tags are Godwit's.
 */
enum carrier { CARRIER_COMMUNICATOR, CARRIER_WINDOW, CARRIER_FILE };

struct fact {
    enum { FACT_WAITS, FACT_POLLS, FACT_SEND, FACT_RECEIVE, FACT_UNMATCHED } kind;
    enum { MISS_NONE, MISS_TAG, MISS_COMMUNICATOR, MISS_PEER } miss; /* how nearly a receive takes this message */
    uint8_t is_awaited;                                              /* by the call that comes before it */
    uint8_t is_collective;
    uint8_t carrier;   /* an enum carrier */
    uint8_t is_served; /* the peer answers by itself, once whoever holds a lock has let go */
    int32_t rank, world_rank, tag, communicator_size;
    uint64_t bytes;
    char name[NAME_BYTES]; /* of the call, or of the carrier */
};

/* mpiexec makes one up, with no facts, for a rank that gives none. */
struct answer {
    enum packet_kind kind;
    uint32_t round;
    enum {
        RANK_IN_MPI,
        RANK_NEW,
        RANK_OPENING,
        RANK_ALONE,
        RANK_CLOSED,
        RANK_COMPUTING,
        RANK_ASLEEP,
        RANK_STOPPED
    } state;
    uint8_t is_stuck; /* only another rank of this job could make it go on */
    uint8_t is_idle;  /* nothing has advanced for a while */
    uint64_t stamp;   /* changes when a wait ends or advances */
    uint64_t frames_sent, frames_received;
    uint64_t throttling_at; /* the bytes of its unexpected messages, if memory is too short for more; else 0 */
    uint32_t other_threads, more_operations, more_unmatched, fact_count;
    struct fact facts[ANSWER_FACTS]; /* those past the count are not sent */
};

static inline size_t answer_bytes(const struct answer *answer)
{
    return offsetof(struct answer, facts) + answer->fact_count * sizeof(struct fact);
}

struct pair {
    int32_t from, to;
    uint64_t messages, bytes;
};

/* Covers the time from opening MPI to closing it. */
struct summary {
    enum packet_kind kind;
    int64_t time, time_in_mpi;
    uint64_t frames, packets, cache_hits;
    uint64_t messages[SIZE_CLASSES], bytes[SIZE_CLASSES];
    struct pair pairs[BUSIEST_PAIRS];
};

/* Class 0 holds the empty messages, and each later one sizes up to 16 times those of the one before. */
static inline uint64_t size_class_limit(int class)
{
    return class == SIZE_CLASSES - 1 ? UINT64_MAX : class ? (uint64_t)1 << 4 * class : 0;
}

/* Keeps the busiest, in order. Pairs with no messages are vacant. */
void pairs_add(struct pair pairs[BUSIEST_PAIRS], struct pair pair);

/* In a rank; -1 under any other launcher. */
int inquiry_socket(void);
