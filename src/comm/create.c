/* Making communicators.
 *
 * Members work out the groups for themselves, so all that they must learn is a context. One that context_from gave
 * is in use nowhere, so there is nothing to negotiate: the first rank proposes one and the others are told. Where two
 * groups meet, each proposes one and both take the lower. Results with no member in common share their context.
 *
 * A rank may send on the new communicator before its peer has heard of it; the engine holds such messages like any
 * other that came early. */
#include "comm/create.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "boot/jobs.h"
#include "coll/algorithm.h"
#include "p2p/p2p.h"

/* An intracommunicator's two sides are the same. */
enum { LOCAL, REMOTE, SIDES };

/* What a group's first rank tells everyone. */
struct proposal {
    uint64_t context;
    int64_t high; /* for a merge */
};

/* After these steps every rank has rank 0's proposal, and the other side's in place of its copy if there is one. */
static void proposals_build(struct sched *s, struct proposal proposals[SIDES])
{
    if (s->team->inter && s->rank == 0) {
        sched_recv_across(s, BYTES_OF(proposals[REMOTE]), 0);
        sched_send_across(s, BYTES_OF(proposals[LOCAL]), 0);
        sched_wait(s);
    }
    bcast_from_first(s, buffer_of_bytes(proposals, SIDES * sizeof *proposals));
    sched_wait(s);
}

static void proposals_init(const struct comm *parent, struct proposal proposals[SIDES], bool high)
{
    proposals[LOCAL] = proposals[REMOTE] = (struct proposal){context_from(&parent->team), high};
}

static uint64_t proposals_context(const struct proposal proposals[SIDES])
{
    return MIN(proposals[LOCAL].context, proposals[REMOTE].context);
}

static int proposals_exchange(struct comm *parent, bool high, struct proposal proposals[SIDES])
{
    struct sched s;

    proposals_init(parent, proposals, high);
    sched_init(&s, &parent->team);
    proposals_build(&s, proposals);
    return sched_run_once(&s);
}

int comm_dup(struct comm *parent, struct comm **result)
{
    struct proposal proposals[SIDES];

    TRY(proposals_exchange(parent, false, proposals));
    *result = comm_new(proposals_context(proposals), parent->local, parent->remote, parent->errhandler);
    return OK;
}

/* A duplicate that waits for its context. It lies in the schedule's scratch memory, and holds a reference. */
struct unfinished {
    struct comm *comm;
    struct proposal proposals[SIDES];
};

static int idup_finish(void *argument)
{
    struct unfinished *dup = argument;

    dup->comm->team.context = proposals_context(dup->proposals);
    team_release(&dup->comm->team);
    return OK;
}

int comm_idup(struct comm *parent, struct comm **result, struct request **request)
{
    struct sched s;

    sched_init(&s, &parent->team);

    struct unfinished *dup = sched_scratch(&s, sizeof *dup, datatype_byte).base;

    proposals_init(parent, dup->proposals, false);
    *result = dup->comm = comm_new(dup->proposals[LOCAL].context, parent->local, parent->remote, parent->errhandler);
    team_retain(&dup->comm->team);
    proposals_build(&s, dup->proposals);
    sched_call(&s, idup_finish, dup);
    *request = sched_request(&s, false);
    return OK;
}

/* What each rank says in a split. */
struct choice {
    uint64_t context;
    int color, key;
};

struct member {
    int key, rank;
};

static int member_compare(const void *left, const void *right)
{
    const struct member *a = left, *b = right;

    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* Those of a side who chose the color, in order of key and then of rank. */
static struct group *choices_group(const struct choice *choices, const struct group *side, int color)
{
    const struct rank_map *map = &side->map;
    struct member *members = memory_resize(NULL, map->size, sizeof *members);
    int size = 0;

    for (int rank = 0; rank < map->size; rank++)
        if (choices[rank].color == color)
            members[size++] = (struct member){choices[rank].key, rank};
    qsort(members, size, sizeof *members, member_compare);

    int *processes = memory_resize(NULL, size, sizeof *processes);

    for (int rank = 0; rank < size; rank++)
        processes[rank] = rank_map_process(map, members[rank].rank);
    free(members);
    return group_derived(group_listed(size, processes), side);
}

static int choices_gather(struct team *team, struct choice own, struct choice *near, struct choice *far)
{
    struct coll_args args = {
        .kind = COLL_ALLGATHER, .send.data = BYTES_OF(own), .recv.data = buffer_of_bytes(far, sizeof own)};
    struct sched s;

    sched_init(&s, team);
    coll_build(&s, &args);
    if (team->inter) {
        args.recv.data.base = near;
        sched_wait(&s);
        coll_build_local(&s, &args);
    }
    return sched_run_once(&s);
}

int comm_split(struct comm *parent, int color, int key, struct comm **result)
{
    struct team *team = &parent->team;
    int near_at = team->inter ? team->remote.size : 0;
    struct choice *far = memory_resize(NULL, (size_t)near_at + team->local.size, sizeof *far), *near = far + near_at;
    int error = choices_gather(team, (struct choice){context_from(team), color, key}, near, far);

    *result = NULL;
    if (!error && color != NO_COLOR) {
        struct group *local = choices_group(near, parent->local, color);
        struct group *remote = team->inter ? choices_group(far, parent->remote, color) : group_retain(local);

        if (remote->map.size)
            *result = comm_new(MIN(near->context, far->context), local, remote, parent->errhandler);
        group_release(local);
        group_release(remote);
    }
    free(far);
    return error;
}

static int subgroup_check(struct comm *parent, struct group *group)
{
    if (group_overlap(group, parent->local) < group->map.size)
        return FAIL(ERR_GROUP, "the group has a process that is not in %s. Derive the group from MPI_Comm_group.",
                    comm_label(parent));
    return OK;
}

int comm_create(struct comm *parent, struct group *group, struct comm **result)
{
    int rank = group_rank(group, job.rank);
    struct proposal proposals[SIDES];

    TRY(subgroup_check(parent, group));
    if (parent->team.inter)
        return comm_split(parent, rank == NO_RANK ? NO_COLOR : 0, rank, result);
    TRY(proposals_exchange(parent, false, proposals));
    *result = rank == NO_RANK ? NULL : comm_new(proposals_context(proposals), group, group, parent->errhandler);
    return OK;
}

/* A schedule cannot carry a user's tag, so the context goes down a binomial tree in plain messages. They take the
 * channel that an intracommunicator leaves idle, since another thread may be in comm_join with the same tag. */
int comm_create_group(struct comm *parent, struct group *group, int tag, struct comm **result)
{
    int rank = group_rank(group, job.rank);

    TRY(subgroup_check(parent, group));
    *result = NULL;
    if (rank == NO_RANK)
        return OK;

    uint64_t context = context_from(&parent->team);

    for (int span = 1; span < group->map.size; span *= 2) {
        int partner = rank ^ span;

        if (rank >= 2 * span || partner >= group->map.size)
            continue;

        int peer = group_rank(parent->local, rank_map_process(&group->map, partner));

        TRY(rank < span ? p2p_send(&parent->team, CHANNEL_ACROSS, BYTES_OF(context), peer, tag)
                        : p2p_recv(&parent->team, CHANNEL_ACROSS, BYTES_OF(context), peer, tag, NULL));
    }
    *result = comm_new(context, group, group, parent->errhandler);
    return OK;
}

int comm_merge(struct comm *parent, bool high, struct comm **result)
{
    struct proposal proposals[SIDES];

    TRY(proposals_exchange(parent, high, proposals));

    /* Where both sides ask for the same place, the first process of each decides. */
    bool second =
        proposals[LOCAL].high != proposals[REMOTE].high
            ? proposals[LOCAL].high
            : process_precedes(rank_map_process(&parent->team.remote, 0), rank_map_process(&parent->team.local, 0));
    struct group *both =
        second ? group_union(parent->remote, parent->local) : group_union(parent->local, parent->remote);

    *result = comm_new(proposals_context(proposals), both, both, parent->errhandler);
    group_release(both);
    return OK;
}

static uint64_t group_hash(const struct group *group, uint64_t hash)
{
    for (int rank = 0; rank < group->map.size; rank++) {
        struct process_name name = process_name(rank_map_process(&group->map, rank));

        hash = hash_add(hash_add(hash, name.job), (uint64_t)name.rank);
    }
    return hash;
}

struct comm *comm_temporary(struct group *local, struct group *remote, const char *tag, struct errhandler *errhandler)
{
    uint64_t seed = hash_text(tag), hash = group_hash(local, seed);

    return comm_new(context_of_hash(local == remote ? hash : hash + group_hash(remote, seed)), local, remote,
                    errhandler);
}
