/* The group calls. The unit test of groups checks the set operations in depth.
 * run: 1
 * run: 5
 * abis: all */
#include "check.h"

static MPI_Group world;

/* Checks that the group is the world's ranks first, first + stride and so on, then frees it. */
static void expect_strided(MPI_Group group, int count, int first, int stride)
{
    int found, own = MPI_UNDEFINED;

    MPI_Group_size(group, &found);
    CHECK_EQUAL(found, count);
    CHECK_EQUAL(group == MPI_GROUP_EMPTY, count == 0);
    for (int i = 0; i < count; i++) {
        MPI_Group_translate_ranks(group, 1, &i, world, &found);
        CHECK_EQUAL(found, first + i * stride);
        if (found == rank)
            own = i;
    }
    MPI_Group_rank(group, &found);
    CHECK_EQUAL(found, own);
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

static int likeness(MPI_Group a, MPI_Group b)
{
    int result;

    MPI_Group_compare(a, b, &result);
    return result;
}

static void constructors(void)
{
    int up[1][3] = {{0, size - 1, 2}}, down[1][3] = {{size - 1, 0, -1}}, last = size - 1, translated[2];
    MPI_Group even, odd, reversed, made;

    MPI_Group_range_incl(world, 1, up, &even);
    MPI_Group_range_excl(world, 1, up, &odd);
    MPI_Group_range_incl(world, 1, down, &reversed);
    CHECK_EQUAL(likeness(world, reversed), size > 1 ? MPI_SIMILAR : MPI_IDENT);
    CHECK_EQUAL(likeness(even, odd), MPI_UNEQUAL);
    MPI_Group_translate_ranks(world, 2, (int[]){MPI_PROC_NULL, 0}, odd, translated);
    CHECK_EQUAL(translated[0], MPI_PROC_NULL);
    CHECK_EQUAL(translated[1], MPI_UNDEFINED);

    MPI_Group_union(even, odd, &made);
    CHECK_EQUAL(likeness(made, world), size > 2 ? MPI_SIMILAR : MPI_IDENT);
    MPI_Group_free(&made);
    MPI_Group_intersection(even, odd, &made);
    expect_strided(made, 0, 0, 0);
    MPI_Group_intersection(reversed, even, &made);
    expect_strided(made, (size + 1) / 2, last - last % 2, -2);
    MPI_Group_difference(world, even, &made);
    expect_strided(made, size / 2, 1, 2);
    MPI_Group_incl(world, 1, &last, &made);
    expect_strided(made, 1, last, 1);
    MPI_Group_excl(world, 1, &last, &made);
    expect_strided(made, last, 0, 1);
    MPI_Group_incl(world, 0, NULL, &made);
    expect_strided(made, 0, 0, 0);
    MPI_Group_excl(world, 0, NULL, &made);
    expect_strided(made, size, 0, 1);
    MPI_Comm_group(MPI_COMM_SELF, &made);
    expect_strided(made, 1, rank, 1);
    expect_strided(even, (size + 1) / 2, 0, 2);
    expect_strided(odd, size / 2, 1, 2);
    expect_strided(reversed, size, last, -1);
}

static void a_group_outlives_its_communicator(void)
{
    MPI_Group first, second;
    MPI_Comm comm;

    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Comm_group(comm, &first);
    MPI_Comm_group(comm, &second);
    MPI_Comm_free(&comm);
    expect_strided(first, size, size - 1, -1);
    expect_strided(second, size, size - 1, -1);
}

static void mistakes(void)
{
    MPI_Group made, stale;
    int number;

    errors_return(true);
    MPI_Group_excl(world, 0, NULL, &made);
    stale = made;
    MPI_Group_free(&made);
    CHECK_CLASS(MPI_Group_size(stale, &number), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Group_free(&made), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Group_union(world, MPI_GROUP_NULL, &made), MPI_ERR_GROUP);
    CHECK_CLASS(MPI_Group_rank(world, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_incl(world, -1, &number, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_incl(world, 1, &size, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_excl(world, 2, (int[]){0, 0}, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Group_translate_ranks(world, 1, &size, world, &number), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Comm_remote_group(WORLD, &made), MPI_ERR_COMM);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    MPI_Comm_group(WORLD, &world);
    constructors();
    a_group_outlives_its_communicator();
    mistakes();
    MPI_Group_free(&world);
    return MPI_Finalize();
}
