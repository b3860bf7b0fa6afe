/* The planner decides which messages carry the edges of a neighborhood collective. It never communicates and knows no
 * buffer, so one process can drive it for a machine of any size.
 *
 * Short edges to one peer always share a message. Beyond that, the short edges from one part of the machine to another
 * (two nodes; or two packages, NUMA domains or caches of a node) form a bundle, which is cut into lanes. A lane whose
 * forwarding pays crosses as one message, from one of its sources to one of its destinations:
 *
 *     source --gather--> exit --cross--> entry --scatter--> destination
 *
 * A lane's route depends on its own edges alone. The node that it leaves lists them as outgoing and the node that it
 * enters as incoming, so both find the same route without a word between them. */
#pragma once

#include "base/compiler.h"
#include "boot/machine.h"

/* A longer edge has a message of its own and is never forwarded. */
enum { SHORT_EDGE_BYTES = 4096 };

/* The outermost boundary between two ranks. */
enum boundary { ACROSS_NODE, ACROSS_PACKAGE, ACROSS_NUMA, ACROSS_CACHE, ACROSS_NOTHING, BOUNDARIES };

/* Which boundaries a plan forwards across. */
enum reach { REACH_PEERS, REACH_NODES, REACH_ALL, REACHES };

enum phase { PHASE_GATHER, PHASE_CROSS, PHASE_SCATTER, PHASES };

/* An edge as one of its ends lists it. It is not empty, and joins two different ranks. */
struct edge {
    int source, destination;
    int sequence; /* among the edges from that source to that destination */
    int block;    /* at the end that lists it */
    int incoming; /* that end is the destination */
    /* From edges_route. */
    int level, from_part, to_part;
    int exit, entry; /* -1 unless its lane is forwarded */
    int64_t bytes;
};

/* What a rank knows of the job. */
struct site {
    int size;
    bool one_block;     /* all edges of a source carry the same block, as in an allgather */
    const int *node_of; /* by rank; NULL on one node */
    int node_count;
    /* The members of this node's tier, and their places. With no places, the node has no inner boundary. */
    int local_count;
    const int *locals;
    const struct place *places;
};

/* One edge's part in a message. */
struct hop {
    uint64_t order; /* of its message */
    const struct edge *edge;
    bool repeats; /* the hop before it carries the same block, so it adds no bytes */
};

struct passage {
    enum phase phase;
    bool sending;
    bool forwards; /* it sends what arrived in an earlier phase */
    int peer;
    int first, count; /* of its hops */
    int64_t bytes;
};

/* One rank's messages, in the order in which it starts them. Those between two ranks have one order at both ends. */
struct plan {
    int hop_count, passage_count;
    struct hop *hops;
    struct passage *passages;
};

/* Estimated nanoseconds for a start. Those of a job are the greatest of each over its ranks. */
struct estimates {
    int64_t direct; /* with a message for each edge */
    int64_t phases[REACHES][PHASES];
};

enum boundary site_boundary(const struct site *site, int rank, int other);

/* Sorts the edges that one rank lists, in either direction, and numbers those between the same ends by `sequence`,
 * which holds their order on entry. */
void edges_number(struct edge *edges, int count);

/* Sorts the edges that all ranks of a node list, and routes them. */
void edges_route(const struct site *site, struct edge *edges, int count);

/* REACH_PEERS needs only the rank's own edges, and no routes. The plan points into `edges`. */
struct plan plan_make(const struct site *site, const struct edge *edges, int count, int rank, enum reach reach);
void plan_free(struct plan *plan);

struct estimates estimates_make(const struct site *site, const struct edge *edges, int count, int rank);
void estimates_merge(struct estimates *whole_job, const struct estimates *rank);
int64_t estimates_time(const struct estimates *whole_job, enum reach reach);

/* The quickest, or of equals the one that forwards least. */
enum reach estimates_choose(const struct estimates *whole_job);
