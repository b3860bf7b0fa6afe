/* Only a thread that is held up in MPI answers, from the slow part of its wait, so calls record nothing on the
 * way in. Its name is read off the stack, and its operations off the table of requests. When several threads wait,
 * each adds its own facts, and the last sends them all. */
#include "comm/answer.h"

#include "base/clock.h"
#include "base/text.h"
#include "boot/boot.h"
#include "boot/inquiry.h"
#include "comm/comm.h"
#include "p2p/core/tally.h"
#include "p2p/match/posted.h"
#include "p2p/partitioned.h"
#include "p2p/progress/stall.h"
#include "p2p/progress/thread.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/receive.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    FIRST_LOOK = 100 * MILLISECOND,
    LOOK_INTERVAL = 20 * MILLISECOND,
    THREAD_PATIENCE = 200 * MILLISECOND,
    IDLE_AFTER = 100 * MILLISECOND,
    STACK_DEPTH = 48,
    LIST_LIMIT = 4, /* of the facts of one sort */
};

bool threads_take_turns;

static SET_APART struct answer answer; /* its round is 0 unless it is being gathered */
static struct envelope envelopes[ANSWER_FACTS];
static const struct request *requests[ANSWER_FACTS];
static int64_t look_time, asked_time;
static int threads_heard, pending_room;

static struct comm *comm_of_context(uint64_t context)
{
    for (uint32_t id = 0; id < comm_table.size; id++) {
        struct comm *comm = table_find(&comm_table, id);

        if (comm && comm->team.context == context - context % CHANNELS)
            return comm;
    }
    return NULL;
}

static enum carrier carrier_of(const struct comm *comm)
{
    return comm && comm->window ? CARRIER_WINDOW : comm && comm->serves_file ? CARRIER_FILE : CARRIER_COMMUNICATOR;
}

static bool fact_add(struct fact fact, const char *name, struct envelope envelope, const struct request *request)
{
    if (answer.fact_count == ANSWER_FACTS)
        return false;
    snprintf(fact.name, sizeof fact.name, "%s", name ? name : "");
    envelopes[answer.fact_count] = envelope;
    requests[answer.fact_count] = request;
    answer.facts[answer.fact_count++] = fact;
    return true;
}

static int rank_in_map(const struct rank_map *map, int process)
{
    for (int rank = 0; rank < map->size; rank++)
        if (rank_map_process(map, rank) == process)
            return rank;
    return FACT_UNKNOWN;
}

/* Without a `link` to the peer, the envelope's source names it. The communicator may be one that this rank has yet to
 * make. */
static bool message_add(struct fact fact, struct envelope envelope, const struct link *link,
                        const struct request *request)
{
    struct comm *comm = request ? comm_of(request->team) : comm_of_context(envelope.context);
    const struct rank_map *map = !comm                                               ? NULL
                                 : envelope.context % CHANNELS == CHANNEL_COLLECTIVE ? &comm->team.local
                                                                                     : &comm->team.remote;
    int process = link ? link->process : FACT_UNKNOWN;

    fact.rank = fact.kind == FACT_SEND && link && map ? rank_in_map(map, process) : envelope.source;
    if (!link && map && fact.rank >= 0 && fact.rank < map->size && !envelope_is_for_slot(&envelope))
        process = rank_map_process(map, fact.rank);
    fact.world_rank = process < job.size ? process : FACT_UNKNOWN;
    fact.tag = envelope.tag;
    fact.carrier = carrier_of(comm);
    /* A window's own messages borrow a channel of the collectives. */
    fact.is_collective = envelope_is_collective(envelope) &&
                         !(fact.carrier == CARRIER_WINDOW && envelope.context % CHANNELS == CHANNEL_ACROSS);
    fact.communicator_size = map ? map->size : 0;
    return fact_add(fact, comm ? comm->name : NULL, envelope, request);
}

static bool is_message(const struct request *request)
{
    return request->sending || request->kind == &receive_kind || partitioned_count(request);
}

/* The program knows only the request that such messages serve. */
static bool envelope_serves_partitions(struct envelope envelope)
{
    return envelope.context % CHANNELS == CHANNEL_PAIRING || envelope.context % CHANNELS == CHANNEL_PARTITIONS;
}

static struct envelope envelope_of(const struct request *request)
{
    return partitioned_count(request) ? partitioned_envelope(request) : request->entry.envelope;
}

static bool request_add(const struct request *request, bool is_awaited)
{
    struct fact fact = {request->sending ? FACT_SEND : FACT_RECEIVE, .is_awaited = is_awaited,
                        .bytes = request->sending ? buffer_bytes(request->data) : 0};

    return message_add(fact, envelope_of(request),
                       request->sending && !partitioned_count(request) ? request->link : NULL, request);
}

/* A wildcard receive of Godwit's own stands ready for whoever may call, and nobody waits for it. */
static const struct request *operation_at(uint32_t id)
{
    const struct request *request = table_find(&request_table, id);

    return request && request->state == REQUEST_ACTIVE && is_message(request) &&
                   !envelope_serves_partitions(envelope_of(request)) &&
                   !(request_is_hidden(request) && request->entry.envelope.source == ANY)
               ? request
               : NULL;
}

static bool is_of_blocking_collective(const struct request *request)
{
    return envelope_is_collective(envelope_of(request)) && request->entry.envelope.tag == request->team->blocking_tag;
}

/* A wait that names no request is that of a blocking collective if there is one. Else it may be for anything on the
 * call's `carrier`, and a test or a wait for anything at all. */
static void awaited_add(const struct request *subject, enum carrier carrier)
{
    bool in_collective = false;
    int room = LIST_LIMIT;

    if (subject && is_message(subject)) {
        request_add(subject, true);
        return;
    }
    for (uint32_t id = 0; id < request_table.size; id++)
        in_collective |= operation_at(id) && is_of_blocking_collective(operation_at(id));
    for (uint32_t id = 0; id < request_table.size && room; id++) {
        const struct request *request = operation_at(id);

        if (request && (subject ? request->team == subject->team &&
                                      envelope_is_collective(envelope_of(request)) == subject->kind->collective
                        : in_collective ? is_of_blocking_collective(request)
                                        : !carrier || carrier_of(comm_of(request->team)) == carrier))
            room -= request_add(request, true);
    }
    if (!subject && !in_collective && !carrier)
        pending_room = 0;
}

static void pending_add(void)
{
    for (uint32_t id = 0; id < request_table.size; id++) {
        const struct request *request = operation_at(id);
        bool is_listed = false;

        if (!request || envelope_is_collective(envelope_of(request)))
            continue;
        for (uint32_t i = 0; i < answer.fact_count; i++)
            is_listed |= requests[i] == request;
        if (!is_listed && pending_room && request_add(request, false))
            pending_room--;
        else
            answer.more_operations += !is_listed;
    }
}

/* A near miss differs from some receive in just one of tag, communicator and peer. */
static int miss_find(const struct message *message)
{
    struct envelope sent = message->entry.envelope;
    int miss = MISS_NONE;

    for (uint32_t i = 0; i < answer.fact_count; i++) {
        const struct fact *fact = &answer.facts[i];
        bool same_peer = fact->rank == ANY || fact->world_rank == message->link->process;
        bool same_tag = fact->tag == ANY || fact->tag == sent.tag, same_context = envelopes[i].context == sent.context;

        if (fact->kind != FACT_RECEIVE || fact->is_collective || fact->carrier ||
            same_peer + same_tag + same_context != 2)
            continue;
        if (!same_tag)
            return MISS_TAG;
        miss = same_peer ? MISS_COMMUNICATOR : MISS_PEER;
    }
    return miss;
}

/* Near misses come first. Early messages of collectives say nothing that the calls do not. */
static void unmatched_add(void)
{
    int room = LIST_LIMIT;

    for (int wants_miss = true; wants_miss >= 0; wants_miss--)
        LIST_EACH (node, &unexpected.order) {
            const struct message *message = CONTAINER_OF(node, struct message, entry.order);
            struct fact fact = {FACT_UNMATCHED, miss_find(message), .bytes = message->header.length};

            if (envelope_is_collective(message->entry.envelope) ||
                envelope_serves_partitions(message->entry.envelope) || (fact.miss != MISS_NONE) != wants_miss)
                continue;
            if (room && message_add(fact, message->entry.envelope, message->link, NULL))
                room--;
            else
                answer.more_unmatched++;
        }
}

/* The innermost entry point on this thread's stack, or NULL. */
static const char *call_find(void)
{
    void *stack[STACK_DEPTH];
    int depth = backtrace(stack, STACK_DEPTH);
    Dl_info found;

    for (int i = 0; i < depth; i++) {
        const char *name = dladdr(stack[i], &found) && found.dli_sname ? found.dli_sname : "";

        if (text_begins_with(name + (*name == 'P'), "MPI_"))
            return name + (*name == 'P');
    }
    return NULL;
}

static enum carrier call_carrier(const char *call)
{
    if (call && text_begins_with(call, "MPI_Win_"))
        return CARRIER_WINDOW;
    return call && text_begins_with(call, "MPI_File_") ? CARRIER_FILE : CARRIER_COMMUNICATOR;
}

static void thread_add(const struct wait *wait, int64_t now)
{
    const char *call = call_find();
    const struct request *subject = wait ? wait->subject.request : NULL;
    struct fact *added = answer.facts + answer.fact_count;

    threads_heard++;
    /* Whoever waits for another job to call, or to start, does so by polling. */
    answer.is_stuck &= wait != NULL;
    answer.is_idle &= wait && now - wait->quiet_since > IDLE_AFTER;
    answer.stamp += wait ? (uint64_t)wait->quiet_since : 0;
    fact_add((struct fact){.kind = wait ? FACT_WAITS : FACT_POLLS}, call ? call : "MPI", (struct envelope){0}, NULL);
    if (wait && wait->subject.probed)
        message_add((struct fact){FACT_RECEIVE, .is_awaited = true}, *wait->subject.probed, NULL, NULL);
    else
        awaited_add(subject, call_carrier(call));
    for (; added < answer.facts + answer.fact_count; added++)
        added->is_served =
            added->carrier == CARRIER_WINDOW && !added->is_collective && !(subject && is_message(subject));
}

/* Those that are neither Godwit's nor heard from; negative if that cannot be told. */
static int other_threads_count(void)
{
    struct stat tasks;

    /* A folder has a link for each folder in it, and two more. */
    if (stat("/proc/self/task", &tasks) || progress_thread_stopping())
        return -1;
    return (int)tasks.st_nlink - 2 - threads_heard - (settings.progress != PROGRESS_MANUAL) - tally.is_on -
           tally.has_worker;
}

static void answer_send(void)
{
    int others = other_threads_count();

    pending_add();
    unmatched_add();
    answer.other_threads = (uint32_t)MAX(others, 0);
    answer.throttling_at = budget_exhausted_at();
    answer.frames_sent = progress.frames_sent;
    answer.frames_received = progress.frames_received;
    answer.is_stuck &= threads_heard == LOAD(progress.waiters) && (!others || threads_take_turns) &&
                       !tally.has_worker && !progress.has_deferred && list_empty(&progress.application_tasks) &&
                       list_empty(&reminders) && !budget_may_rise() && !tally.misses_frames && !tally.takes_leave &&
                       process_table.count == job.size;
    send(inquiry_socket(), &answer, answer_bytes(&answer), MSG_DONTWAIT | MSG_NOSIGNAL);
    answer.round = 0;
}

/* Only the latest question counts. */
static void questions_read(int64_t now)
{
    int socket = inquiry_socket();

    look_time = socket < 0 ? INT64_MAX : now + LOOK_INTERVAL;
    for (uint32_t round; socket >= 0 && recv(socket, &round, sizeof round, MSG_DONTWAIT) == sizeof round;) {
        answer = (struct answer){PACKET_ANSWER, round, .is_stuck = true, .is_idle = true};
        asked_time = now;
        threads_heard = 0;
        pending_room = LIST_LIMIT;
    }
}

static void wait_observe(const struct wait *wait, int64_t now)
{
    static _Thread_local uint32_t answered_round;

    if (now >= look_time)
        questions_read(now);
    if (!answer.round)
        return;
    if (answered_round != answer.round)
        thread_add(wait, now);
    answered_round = answer.round;
    if (threads_heard >= LOAD(progress.waiters) + !wait || now - asked_time > THREAD_PATIENCE)
        answer_send();
}

void answers_open(void)
{
    _Static_assert((int)ANY == (int)FACT_ANY, "facts take wildcards as they are");

    look_time = clock_now() + FIRST_LOOK;
    wait_observer = wait_observe;
}
