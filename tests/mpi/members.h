/* Checks of who is in a communicator, by asking its groups and by sending through it. */
#pragma once

#include "check.h"

enum { MOST_RANKS = 32 };

/* Ranks of the world, in some order. */
struct members {
    int size, ranks[MOST_RANKS];
};

/* Those from `first` up to `end`, or down to it, and not including it. */
static inline struct members members_from(int first, int end, int stride)
{
    struct members members = {0};

    for (int member = first; stride > 0 ? member < end : member > end; member += stride)
        members.ranks[members.size++] = member;
    return members;
}

static inline struct members those_on_this_node(struct members all)
{
    struct members near = {0};

    for (int i = 0; i < all.size; i++)
        if (node_of(all.ranks[i]) == node_of(rank))
            near.ranks[near.size++] = all.ranks[i];
    return near;
}

static inline int members_rank(struct members members)
{
    for (int i = 0; i < members.size; i++)
        if (members.ranks[i] == rank)
            return i;
    return MPI_UNDEFINED;
}

static inline MPI_Group members_group(struct members members)
{
    MPI_Group world, group;

    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, members.size, members.ranks, &group);
    MPI_Group_free(&world);
    return group;
}

static inline void expect_group(int (*query)(MPI_Comm, MPI_Group *), MPI_Comm comm, struct members members)
{
    MPI_Group wanted = members_group(members), got;
    int likeness;

    query(comm, &got);
    MPI_Group_compare(got, wanted, &likeness);
    CHECK_EQUAL(likeness, MPI_IDENT);
    MPI_Group_free(&got);
    MPI_Group_free(&wanted);
}

/* Each rank sends its rank in the world to all of `remote`, by messages and by a collective. Then it is freed. */
static inline void expect_sides(MPI_Comm comm, struct members local, struct members remote)
{
    int own = members_rank(local), inter, number, heard[MOST_RANKS];
    MPI_Request sends[MOST_RANKS];

    CHECK_EQUAL(comm == MPI_COMM_NULL, own == MPI_UNDEFINED || remote.size == 0);
    if (comm == MPI_COMM_NULL)
        return;
    MPI_Comm_test_inter(comm, &inter);
    CHECK_EQUAL(inter, members_rank(remote) == MPI_UNDEFINED);
    MPI_Comm_rank(comm, &number);
    CHECK_EQUAL(number, own);
    MPI_Comm_size(comm, &number);
    CHECK_EQUAL(number, local.size);
    (inter ? MPI_Comm_remote_size : MPI_Comm_size)(comm, &number);
    CHECK_EQUAL(number, remote.size);
    expect_group(MPI_Comm_group, comm, local);
    expect_group(inter ? MPI_Comm_remote_group : MPI_Comm_group, comm, remote);

    for (int peer = 0; peer < remote.size; peer++)
        MPI_Isend(&rank, 1, MPI_INT, peer, 0, comm, &sends[peer]);
    MPI_Allgather(&rank, 1, MPI_INT, heard, 1, MPI_INT, comm);
    for (int peer = 0; peer < remote.size; peer++) {
        MPI_Recv(&number, 1, MPI_INT, peer, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&sends[peer], MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, remote.ranks[peer]);
        CHECK_EQUAL(heard[peer], remote.ranks[peer]);
    }
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static inline void expect_members(MPI_Comm comm, struct members members)
{
    expect_sides(comm, members, members);
}

static inline void expect_likeness(MPI_Comm a, MPI_Comm b, int wanted)
{
    int likeness;

    MPI_Comm_compare(a, b, &likeness);
    CHECK_EQUAL(likeness, wanted);
}
