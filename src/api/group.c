/* Groups, and the calls that give a communicator's. Handles to one group are equal, and each is freed once. */
#include "api/args.h"
#include "boot/boot.h"

MPI_Group group_handle(struct group *group)
{
    if (group->object.id == GROUP_EMPTY) {
        group_release(group);
        return MPI_GROUP_EMPTY;
    }
    group->object.handles++;
    return abi_group_handle(group->object.id);
}

static int rank_or_undefined(struct group *group, int process)
{
    int rank = group_rank(group, process);

    return rank == NO_RANK ? MPI_UNDEFINED : rank;
}

int api_group_size(struct group *group, int *size)
{
    *size = group->map.size;
    return OK;
}

int api_group_rank(struct group *group, int *rank)
{
    *rank = group->own_rank == NO_RANK ? MPI_UNDEFINED : group->own_rank;
    return OK;
}

int api_group_translate_ranks(struct group *from, int n, const int ranks1[], struct group *to, int ranks2[])
{
    TRY(arg_list(ranks1, n, "ranks1"));
    TRY(arg_array(ranks2, n, "ranks2"));
    for (int i = 0; i < n; i++)
        if (ranks1[i] != MPI_PROC_NULL)
            TRY(group_check_rank(from, ranks1[i]));
    for (int i = 0; i < n; i++)
        ranks2[i] =
            ranks1[i] == MPI_PROC_NULL ? MPI_PROC_NULL : rank_or_undefined(to, rank_map_process(&from->map, ranks1[i]));
    return OK;
}

static int likeness_code(enum likeness likeness, int identical)
{
    return likeness == LIKE_IDENTICAL ? identical : likeness == LIKE_SIMILAR ? MPI_SIMILAR : MPI_UNEQUAL;
}

int api_group_compare(struct group *a, struct group *b, int *result)
{
    *result = likeness_code(group_compare(a, b), MPI_IDENT);
    return OK;
}

/* An intercommunicator's groups are disjoint, so both cannot match the one group of an intracommunicator. */
int api_comm_compare(struct comm *a, struct comm *b, int *result)
{
    enum likeness local = group_compare(a->local, b->local), remote = group_compare(a->remote, b->remote);

    *result = a == b ? MPI_IDENT : likeness_code(MAX(local, remote), MPI_CONGRUENT);
    return OK;
}

int api_comm_group(struct comm *comm, MPI_Group *group)
{
    *group = group_handle(group_retain(comm->local));
    return OK;
}

int api_comm_remote_group(struct comm *comm, MPI_Group *group)
{
    TRY(arg_inter(comm));
    *group = group_handle(group_retain(comm->remote));
    return OK;
}

int api_group_union(struct group *a, struct group *b, MPI_Group *newgroup)
{
    *newgroup = group_handle(group_union(a, b));
    return OK;
}

int api_group_intersection(struct group *a, struct group *b, MPI_Group *newgroup)
{
    *newgroup = group_handle(group_intersection(a, b));
    return OK;
}

int api_group_difference(struct group *a, struct group *b, MPI_Group *newgroup)
{
    *newgroup = group_handle(group_difference(a, b));
    return OK;
}

enum listing { BY_RANK, BY_RANGE };
enum selection { INCLUDE, EXCLUDE };

static int group_select(enum selection selection, enum listing listing, struct group *group, int n, const void *list,
                        MPI_Group *newgroup)
{
    struct group *named;

    TRY(arg_list(list, n, listing == BY_RANK ? "ranks" : "ranges"));
    TRY(listing == BY_RANK ? group_include(group, n, list, &named)
                           : group_include_ranges(group, n, (int(*)[3])list, &named));
    *newgroup = group_handle(selection == INCLUDE ? group_retain(named) : group_difference(group, named));
    group_release(named);
    return OK;
}

int api_group_incl(struct group *group, int n, const int ranks[], MPI_Group *newgroup)
{
    return group_select(INCLUDE, BY_RANK, group, n, ranks, newgroup);
}

int api_group_excl(struct group *group, int n, const int ranks[], MPI_Group *newgroup)
{
    return group_select(EXCLUDE, BY_RANK, group, n, ranks, newgroup);
}

int api_group_range_incl(struct group *group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return group_select(INCLUDE, BY_RANGE, group, n, ranges, newgroup);
}

int api_group_range_excl(struct group *group, int n, int ranges[][3], MPI_Group *newgroup)
{
    return group_select(EXCLUDE, BY_RANGE, group, n, ranges, newgroup);
}

/* MPI_GROUP_EMPTY may be freed, since a caller cannot know that a constructor will not return it. */
int api_group_free(struct group *group)
{
    if (group->object.id != GROUP_EMPTY) {
        group->object.handles--;
        group_release(group);
    }
    return OK;
}
