/* Joining two groups, and making communicators from the result, for each place at which the world can be cut.
 * run: 2
 * run: 3
 * run: 6
 * abis: all */
#include "members.h"

/* The world's ranks below the cut are the low side, and the rest, in reverse order, the high side. */
static struct members local, remote;
static bool high;
static MPI_Comm side;

/* The last rank of each side leads it. Only the leaders give a peer communicator. */
static MPI_Comm sides_join(void)
{
    bool leads = members_rank(local) == local.size - 1;
    MPI_Comm inter;

    MPI_Intercomm_create(side, local.size - 1, leads ? WORLD : MPI_COMM_NULL,
                         leads ? remote.ranks[remote.size - 1] : -7, 3, &inter);
    return inter;
}

static struct members members_joined(struct members first, struct members second)
{
    for (int i = 0; i < second.size; i++)
        first.ranks[first.size++] = second.ranks[i];
    return first;
}

/* Those whose place has that parity, in reverse order. */
static struct members members_alternate(struct members from, int parity)
{
    struct members chosen = {0};

    for (int i = from.size - 1; i >= 0; i--)
        if (i % 2 == parity)
            chosen.ranks[chosen.size++] = from.ranks[i];
    return chosen;
}

static void duplicating(MPI_Comm inter)
{
    MPI_Comm first, second;
    MPI_Request request;

    MPI_Comm_idup(inter, &first, &request);
    MPI_Comm_dup(inter, &second);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_likeness(inter, first, MPI_CONGRUENT);
    expect_likeness(inter, side, MPI_UNEQUAL);
    expect_sides(first, local, remote);
    expect_sides(second, local, remote);
}

static void merging(MPI_Comm inter)
{
    struct members low_first = high ? members_joined(remote, local) : members_joined(local, remote);
    struct members high_first = high ? members_joined(local, remote) : members_joined(remote, local);
    MPI_Comm merged;

    MPI_Intercomm_merge(inter, high, &merged);
    expect_members(merged, low_first);
    MPI_Intercomm_merge(inter, high ? 0 : 5, &merged);
    expect_members(merged, high_first);
    MPI_Intercomm_merge(inter, high ? 1 : 2, &merged);
    expect_members(merged, low_first);
}

static void dividing(MPI_Comm inter)
{
    int own = members_rank(local);
    MPI_Group group = members_group(members_alternate(local, high));
    MPI_Comm made;

    MPI_Comm_split(inter, own % 2, -own, &made);
    expect_sides(made, members_alternate(local, own % 2), members_alternate(remote, own % 2));
    MPI_Comm_split(inter, high ? MPI_UNDEFINED : 0, 0, &made);
    CHECK(made == MPI_COMM_NULL);
    MPI_Comm_split(inter, 0, high ? -own : own, &made);
    expect_likeness(inter, made, (high ? local : remote).size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    MPI_Comm_free(&made);
    MPI_Comm_create(inter, group, &made);
    expect_sides(made, members_alternate(local, high), members_alternate(remote, !high));
    MPI_Group_free(&group);
}

static void joining_over_an_intercommunicator(MPI_Comm inter)
{
    MPI_Comm made;

    MPI_Intercomm_create(side, 0, inter, 0, 0, &made);
    expect_sides(made, local, remote);
}

/* What only the leader got wrong must fail its whole group, and leave nobody waiting. */
static void mistakes(void)
{
    MPI_Comm inter, made;
    MPI_Group group;

    MPI_Comm_set_errhandler(side, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Intercomm_create(side, local.size, WORLD, remote.ranks[0], 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Intercomm_create(side, 0, WORLD, size, 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Intercomm_create(side, 0, WORLD, local.ranks[0], 0, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Intercomm_create(side, 0, MPI_COMM_NULL, 0, 0, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_create(side, 0, WORLD, remote.ranks[0], MPI_ANY_TAG, &made), MPI_ERR_TAG);
    CHECK(made == MPI_COMM_NULL);

    inter = sides_join();
    MPI_Comm_remote_group(inter, &group);
    CHECK_CLASS(MPI_Comm_create(inter, group, &made), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Comm_create_group(inter, group, 0, &made), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Intercomm_create(inter, 0, WORLD, 0, 0, &made), MPI_ERR_COMM);
    MPI_Group_free(&group);
    MPI_Comm_free(&inter);
}

/* Ranks 0 and 1 each lead a group whose other member is rank 2. */
static void overlapping_groups(void)
{
    MPI_Comm pairs[2], made;

    for (int leader = 0; leader < 2; leader++)
        MPI_Comm_split(WORLD, rank == leader || rank == 2 ? 0 : MPI_UNDEFINED, 0, &pairs[leader]);
    for (int leader = 0; leader < 2; leader++) {
        if (pairs[leader] == MPI_COMM_NULL)
            continue;
        MPI_Comm_set_errhandler(pairs[leader], MPI_ERRORS_RETURN);
        CHECK_CLASS(MPI_Intercomm_create(pairs[leader], 0, WORLD, 1 - leader, 0, &made), MPI_ERR_COMM);
        MPI_Comm_free(&pairs[leader]);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    for (int cut = 1; cut < size; cut++) {
        struct members sides[] = {members_from(0, cut, 1), members_from(size - 1, cut - 1, -1)};

        high = rank >= cut;
        local = sides[high];
        remote = sides[!high];
        MPI_Comm_split(WORLD, high, members_rank(local), &side);

        MPI_Comm inter = sides_join();

        duplicating(inter);
        merging(inter);
        dividing(inter);
        joining_over_an_intercommunicator(inter);
        expect_sides(inter, local, remote);
        mistakes();
        MPI_Comm_free(&side);
    }
    if (size > 2)
        overlapping_groups();
    return MPI_Finalize();
}
