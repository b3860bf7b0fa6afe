/* From a call's arguments to edges, and from a plan to a schedule's steps. */
#pragma once

#include "coll/coll.h"
#include "coll/neighbor/planner.h"

/* This rank's edges, numbered, for free(). */
struct edge *edges_list(const struct coll_args *args, int rank, int *count);

/* The standard's own definition: a message for each edge, even an empty one. */
void steps_direct(struct sched *s, const struct coll_args *args);

/* The plan was made from the `count` `edges`. `slots` has one for each of its messages, or is NULL. */
void steps_planned(struct sched *s, const struct coll_args *args, const struct plan *plan, const struct edge *edges,
                   int count, const uint32_t *slots);
