/* Groups: ordered sets of processes. One never changes once made, so communicators and handles share it. */
#pragma once

#include "p2p/core/team.h"

struct group {
    struct object object;
    struct rank_map map;   /* strided whenever its processes allow it */
    int own_rank;          /* NO_RANK if this process is no member */
    struct member *sorted; /* a listed map in order of process, made by the first search */
    uint32_t session;      /* one more than the id of the session that it derives from; 0 for MPI_Init's world */
};

/* The id of MPI_GROUP_EMPTY, which is the only group without members. */
enum { GROUP_EMPTY };
enum { NO_RANK = -1 };
enum likeness { LIKE_IDENTICAL, LIKE_SIMILAR, LIKE_UNEQUAL };

extern struct table group_table;

/* Enters the empty group in the table, the first time it is called. */
void group_open(void);

/* Each of these returns one reference, and no handle. */
struct group *group_strided(int size, int first, int stride);
struct group *group_listed(int size, int *processes); /* takes over the allocated list */
struct group *group_union(struct group *a, struct group *b);
struct group *group_intersection(struct group *a, struct group *b);
struct group *group_difference(struct group *a, struct group *b);

/* Makes a new group belong to the session of the one that it was derived from, and returns it. */
struct group *group_derived(struct group *group, const struct group *source);

/* The members with those ranks, in that order. ERR_RANK unless the ranks are valid and distinct. */
int group_include(struct group *group, int count, const int ranks[], struct group **result);

/* The same for the ranks of (first, last, stride) triplets. A triplet that never reaches its end is ERR_ARG. */
int group_include_ranges(struct group *group, int count, int ranges[][3], struct group **result);

/* ERR_RANK unless a member has that rank. */
int group_check_rank(const struct group *group, int64_t rank);

/* ERR_GROUP if a member has ended without ever opening MPI. */
int group_check_present(const struct group *group);

/* NO_RANK if the process is no member. */
int group_rank(struct group *group, int process);

/* How many processes are in both. */
int group_overlap(struct group *a, struct group *b);
enum likeness group_compare(struct group *a, struct group *b);

static inline struct group *group_retain(struct group *group)
{
    group->object.references++;
    return group;
}

void group_release(struct group *group);
