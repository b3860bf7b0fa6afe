/* The leaders tell each other of their groups, and each then tells its own group of the other. Within one job that is
 * a list of ranks. Where jobs meet, every member opens the network, and gives its leader its business card to pass on.
 * A process accepts connections only from those whose cards it has, so none goes on until all have them. */
#include "comm/join.h"

#include "base/hash.h"
#include "base/memory.h"
#include "boot/jobs.h"
#include "coll/coll.h"
#include "comm/port.h"
#include "p2p/engine.h"
#include "p2p/p2p.h"
#include "transport/agreement.h"

#include <stdio.h>

struct meeting {
    struct team *team;
    int leader;
    const struct bridge *bridge; /* NULL except at the leader */

    /* What all learn from the leader. */
    struct {
        uint64_t context;
        int size; /* of the other group */
        bool spans_jobs;
    } outline;
    int *processes; /* the other group */
};

/* What one leader first tells the other. */
struct introduction {
    uint64_t job, context;
    int size, spans_jobs;
};

/* Even a short send may wait for its receive, so one leader listens first. */
static int bridge_swap(const struct bridge *bridge, struct buffer out, struct buffer in)
{
    if (!bridge->comm)
        return socket_swap(bridge->socket, out, in);

    struct team *team = &bridge->comm->team;
    bool speaks_first = process_precedes(job.rank, rank_map_process(&team->remote, bridge->peer));

    if (speaks_first)
        TRY(p2p_send(team, CHANNEL_CREATION, out, bridge->peer, bridge->tag));
    TRY(p2p_recv(team, CHANNEL_CREATION, in, bridge->peer, bridge->tag, NULL));
    return speaks_first ? OK : p2p_send(team, CHANNEL_CREATION, out, bridge->peer, bridge->tag);
}

/* Every member gets the leader's data, or fails as it has. */
static int leader_report(const struct meeting *meeting, int error, struct buffer data)
{
    char explanation[BOOT_VALUE_LIMIT];

    snprintf(explanation, sizeof explanation, "%s", error ? error_explanation() : "");
    TRY(coll_broadcast(meeting->team, meeting->leader, BYTES_OF(error)));
    TRY(coll_broadcast(meeting->team, meeting->leader, error ? BYTES_OF(explanation) : data));
    if (error && !meeting->bridge)
        error_explain("at the group's leader, rank %d: %s", meeting->leader, explanation);
    return error;
}

static int leaders_meet(struct meeting *meeting)
{
    const struct bridge *bridge = meeting->bridge;
    struct introduction own = {job.id, context_new(), meeting->team->local.size, team_spans_jobs(meeting->team)}, other;
    char terms[BOOT_VALUE_LIMIT] = "", other_terms[BOOT_VALUE_LIMIT];

    TRY(bridge->error);
    if (!bridge->comm) {
        agreement_write(terms);
        TRY(bridge_swap(bridge, BYTES_OF(terms), BYTES_OF(other_terms)));
        other_terms[sizeof other_terms - 1] = '\0';
        TRY(agreement_check_other_job(other_terms));
    }
    TRY(bridge_swap(bridge, BYTES_OF(own), BYTES_OF(other)));
    meeting->outline.size = other.size;
    meeting->outline.spans_jobs = own.spans_jobs || other.spans_jobs || own.job != other.job;
    meeting->outline.context =
        meeting->outline.spans_jobs
            ? context_of_hash(hash_add(own.job, own.context) + hash_add(other.job, other.context))
            : MIN(own.context, other.context);
    return OK;
}

static int ranks_exchange(const struct meeting *meeting)
{
    const struct rank_map *local = &meeting->team->local;
    struct buffer other = buffer_of_bytes(meeting->processes, (size_t)meeting->outline.size * sizeof(int));
    int error = OK;

    if (meeting->bridge) {
        int *members = memory_resize(NULL, local->size, sizeof *members);

        for (int rank = 0; rank < local->size; rank++)
            members[rank] = rank_map_process(local, rank);
        error = bridge_swap(meeting->bridge, buffer_of_bytes(members, (size_t)local->size * sizeof *members), other);
        free(members);
    }
    return leader_report(meeting, error, other);
}

/* A process that cannot open the network leaves job_size at 0, and puts the reason in place of its business card. */
static void acquaintance_fill(struct acquaintance *own)
{
    memset(own, 0, sizeof *own);
    own->name.job = job.id;
    own->name.rank = job.rank;
    own->node = boot_node(job.rank);
    if (engine_reach_out(own->business_card) == OK)
        own->job_size = job.size;
    else
        snprintf(own->business_card, sizeof own->business_card, "%s", error_explanation());
}

static int acquaintances_check(const struct acquaintance *all, int count)
{
    for (const struct acquaintance *each = all; each < all + count; each++)
        if (!each->job_size)
            return FAIL(ERR_OTHER, "rank %d of %s job cannot open the network: %s", each->name.rank,
                        each->name.job == job.id ? "this" : "another", each->business_card);
    for (const struct acquaintance *each = all; each < all + count; each++)
        TRY(transport_check_business_card(each->business_card));
    return OK;
}

/* `all` has room for the other group's, and at the leader for its own group's after them. */
static int acquaintances_exchange(const struct meeting *meeting, struct acquaintance *all)
{
    size_t size = (size_t)meeting->team->local.size, other_size = (size_t)meeting->outline.size;
    struct buffer other = buffer_of_bytes(all, other_size * sizeof *all);
    struct acquaintance own;
    struct coll_args gather = {.kind = COLL_GATHER, .root = meeting->leader, .send.data = BYTES_OF(own)};
    int error = OK;

    acquaintance_fill(&own);
    if (meeting->bridge)
        gather.recv.data = buffer_of_bytes(all + other_size, sizeof own);
    TRY(coll_run(meeting->team, &gather));
    if (meeting->bridge)
        error = bridge_swap(meeting->bridge, buffer_of_bytes(all + other_size, size * sizeof *all), other);
    if (meeting->bridge && !error)
        error = acquaintances_check(all, (int)(other_size + size));
    return leader_report(meeting, error, other);
}

static int jobs_meet(const struct meeting *meeting)
{
    int size = meeting->outline.size;
    struct acquaintance *all =
        memory_resize(NULL, (size_t)size + (meeting->bridge ? (size_t)meeting->team->local.size : 0), sizeof *all);
    int error = acquaintances_exchange(meeting, all);
    char ready = 0, other_ready;

    for (int rank = 0; !error && rank < size; rank++)
        meeting->processes[rank] = process_introduce(&all[rank]);
    free(all);
    TRY(error);
    if (processes_known() > process_table.count)
        processes_add(processes_known() - process_table.count);
    TRY(coll_barrier(meeting->team));
    if (meeting->bridge)
        error = bridge_swap(meeting->bridge, BYTES_OF(ready), BYTES_OF(other_ready));
    return leader_report(meeting, error, BYTES_OF(ready));
}

static bool map_has_job(const struct rank_map *map, const struct foreign_job *other)
{
    for (int rank = 0; rank < map->size; rank++)
        if (rank_map_process(map, rank) >= other->first && rank_map_process(map, rank) < other->first + other->size)
            return true;
    return false;
}

static bool comm_has_job(const struct comm *comm, const struct foreign_job *other)
{
    return map_has_job(&comm->team.local, other) || map_has_job(&comm->team.remote, other);
}

/* Jobs end together because a connection between them breaks, so there must be one that neither side has closed. */
static int jobs_tie(struct comm *comm)
{
    for (const struct foreign_job *other = foreign_jobs; other < foreign_jobs + foreign_job_count; other++)
        if (comm_has_job(comm, other))
            transport_resume(other->first, other->first + other->size);
    return coll_barrier(&comm->team);
}

int comm_join(struct comm *parent, int leader, const struct bridge *bridge, struct comm **result)
{
    struct meeting meeting = {&parent->team, leader, .bridge = parent->team.rank == leader ? bridge : NULL};

    TRY(leader_report(&meeting, meeting.bridge ? leaders_meet(&meeting) : OK, BYTES_OF(meeting.outline)));
    meeting.processes = memory_resize(NULL, meeting.outline.size, sizeof *meeting.processes);

    int error = meeting.outline.spans_jobs ? jobs_meet(&meeting) : ranks_exchange(&meeting);

    if (error) {
        free(meeting.processes);
        return error;
    }

    struct group *remote = group_derived(group_listed(meeting.outline.size, meeting.processes), parent->local);

    if (group_overlap(remote, parent->local))
        error = FAIL(ERR_COMM, "the two groups have a process in common. Join groups that are disjoint.");
    else
        *result = comm_new(meeting.outline.context, parent->local, remote, parent->errhandler);
    group_release(remote);
    return error || !meeting.outline.spans_jobs ? error : jobs_tie(*result);
}

static bool job_is_held(const struct foreign_job *other)
{
    for (uint32_t id = 0; id < comm_table.size; id++) {
        const struct comm *comm = comm_table.items[id];

        if (comm && (comm->team.object.handles || comm->window || comm->serves_file) && comm_has_job(comm, other))
            return true;
    }
    return false;
}

void comm_leave_jobs(struct comm *comm)
{
    comm->team.object.handles = comm->window = comm->serves_file = 0;
    for (int at = 0; at < foreign_job_count; at++) {
        struct foreign_job other = foreign_jobs[at];

        if (comm_has_job(comm, &other) && !job_is_held(&other))
            WAIT_UNTIL(transport_leave(other.first, other.first + other.size));
    }
}

static bool request_is_pending(const struct request *request, const struct team *team)
{
    return request->state == REQUEST_ACTIVE && request->team == team &&
           (!request_is_hidden(request) || request_is_abandoned(request));
}

int comm_disconnect(struct comm *comm)
{
    /* Each request holds a reference, so mostly there is no need to look through them. */
    for (uint32_t id = 0; id < request_table.size && comm->team.object.references > 1; id++)
        WAIT_UNTIL(!request_is_pending(request_table.items[id], &comm->team));
    TRY(coll_barrier(&comm->team));
    comm_leave_jobs(comm);
    comm_free(comm);
    return OK;
}
