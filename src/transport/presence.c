#include "transport/presence.h"

#include "base/error.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "transport/shm/recycle.h"
#include "transport/transport.h"

#include <poll.h>

/* What a rank is asked to do at its next poll. The first two are worth waking its progress thread for; the third only
 * if it has something to send; the last two never. */
enum { WAKE_TO_POLL = 1, WAKE_TO_MAKE_ROOM = 2, WAKE_FOR_ROOM_MADE = 4, WAKE_FOR_RECALL = 8, WAKE_FOR_BODIES = 16 };
enum { THREAD_BUSY, THREAD_IDLE };

enum { TEST_COUNTS_AS_WAITING = 50 * MICROSECOND };

/* A store reaches every core well within this, even behind a full store buffer. */
enum { STORE_TRANSIT = 10 * MICROSECOND };

struct route *urged_routes;

static int sleep_socket = -1, thread_socket = -1;

int presence_open_sockets(void)
{
    TRY(doorbell_open(&own_mailbox->asleep, &sleep_socket));
    return doorbell_open(&own_mailbox->progress_thread, &thread_socket);
}

static bool attended(struct mailbox *mailbox)
{
    if (LOAD(mailbox->attending))
        return true;

    int64_t tested_at = LOAD(mailbox->tested_at);

    return tested_at && (uint64_t)(clock_now() - tested_at) < TEST_COUNTS_AS_WAITING;
}

bool presence_attended(void)
{
    return attended(own_mailbox);
}

bool route_attended(const struct route *route)
{
    return attended(route->mailbox);
}

void presence_wake(struct mailbox *mailbox)
{
    if (LOAD(mailbox->asleep.word) && atomic_exchange(&mailbox->asleep.word, 0))
        doorbell_ring(&mailbox->asleep, sleep_socket);
}

/* A fence must lie between the cause and this. */
static void flag(int rank)
{
    rank_word_add(&segment->may_need_help[rank / RANKS_IN_WORD].ranks, rank_bit(rank));
}

static void flag_urging(int writer, int reader)
{
    rank_set_add(mailbox_set(reader, SET_URGING), writer);
    flag(reader);
}

void presence_flag_self(void)
{
    fence_full();
    flag(job.local_rank);
}

void route_urge(struct route *route)
{
    if (route->connection)
        return;
    STORE(*frames_to_urgent(job.local_rank, route->peer), route->next);
    if (!route->is_urged) {
        route->is_urged = true;
        route->next_urged = urged_routes;
        urged_routes = route;
    }
}

OUT_OF_LINE void presence_flag_urged(void)
{
    fence_full();
    for (; urged_routes; urged_routes = urged_routes->next_urged) {
        urged_routes->is_urged = false;
        flag_urging(job.local_rank, urged_routes->peer);
    }
}

static void request_wake(int rank, unsigned reason)
{
    atomic_fetch_or(&mailboxes[rank].wake_requests, reason);
    fence_after_atomic();
    flag(rank);
    presence_wake(&mailboxes[rank]);
}

void route_wake(struct route *route)
{
    if (!route->connection)
        request_wake(route->peer, WAKE_TO_POLL);
}

void presence_ask_for_room(int reader)
{
    if (rank_set_add(mailbox_set(reader, SET_BLOCKED), job.local_rank))
        request_wake(reader, WAKE_TO_MAKE_ROOM);
}

void presence_recall_ring(int writer)
{
    if (rank_set_add(mailbox_set(writer, SET_RECALLING), job.local_rank))
        atomic_fetch_or(&mailboxes[writer].wake_requests, WAKE_FOR_RECALL);
}

void presence_recall_bodies(int holder)
{
    if (!(LOAD(mailboxes[holder].wake_requests) & WAKE_FOR_BODIES))
        atomic_fetch_or(&mailboxes[holder].wake_requests, WAKE_FOR_BODIES);
}

/* It follows a poll, which has made room in each writer's own ring. */
OUT_OF_LINE void presence_serve_wake_requests(void)
{
    unsigned requests = atomic_exchange(&own_mailbox->wake_requests, 0);

    if (requests & WAKE_FOR_RECALL)
        shm_answer_recalls();
    if (requests & WAKE_FOR_BODIES)
        recycled_release_all();
    for (int word = 0; requests & WAKE_TO_MAKE_ROOM && word < geometry.set_words; word++)
        RANKS_EACH (writer, word, rank_word_take(&mailbox_set(job.local_rank, SET_BLOCKED)[word]))
            request_wake(writer, WAKE_FOR_ROOM_MADE);
}

void presence_prepare_sleep(void)
{
    STORE(own_mailbox->asleep.word, 1);
    fence_full();
    if (shm_has_private_rings())
        for (int64_t end = clock_now() + STORE_TRANSIT; clock_now() < end;)
            cpu_relax();
}

bool presence_sleep(int64_t limit)
{
    if (!transports.networked) {
        futex_wait(&own_mailbox->asleep.word, 1, limit);
        return !LOAD(own_mailbox->asleep.word);
    }

    struct pollfd watched[] = {{.fd = sleep_socket, .events = POLLIN}, {.fd = network->descriptor(), .events = POLLIN}};
    struct timespec span = clock_span(limit);

    if (LOAD(own_mailbox->asleep.word) && ppoll(watched, COUNT_OF(watched), &span, NULL) > 0) {
        if (watched[0].revents)
            doorbell_clear(sleep_socket);
        if (watched[1].revents)
            STORE(own_mailbox->asleep.word, 0);
    }
    return !LOAD(own_mailbox->asleep.word);
}

OUT_OF_LINE void presence_wake_self(void)
{
    presence_wake(own_mailbox);
}

bool presence_has_mail(void)
{
    return LOAD(own_mailbox->wake_requests) || shm_has_frame();
}

static bool has_urgent_frame_from(int writer, int reader)
{
    return LOAD(*frames_to_urgent(writer, reader)) - LOAD(*frames_consumed(writer, reader)) - 1 < RING_CELLS_MOST;
}

/* It strikes off the writers that it passes, and so costs each urgent frame one look. */
static bool has_urgent_frame(int reader)
{
    rank_word *urging = mailbox_set(reader, SET_URGING);

    for (int word = 0; word < geometry.set_words; word++) {
        RANKS_EACH (writer, word, LOAD(urging[word])) {
            if (has_urgent_frame_from(writer, reader))
                return true;
            rank_word_remove(&urging[word], rank_bit(writer));
            if (has_urgent_frame_from(writer, reader)) {
                flag_urging(writer, reader);
                return true;
            }
        }
    }
    return false;
}

/* What a poll would do for a rank. */
enum prospect { PROSPECT_NONE, PROSPECT_IF_EXPECTED, PROSPECT_SURE };

static enum prospect prospect_of(int rank)
{
    unsigned requests = LOAD(mailboxes[rank].wake_requests);

    if (requests & (WAKE_TO_POLL | WAKE_TO_MAKE_ROOM) || LOAD(mailboxes[rank].work) & WORK_READY)
        return PROSPECT_SURE;
    return requests & WAKE_FOR_ROOM_MADE || has_urgent_frame(rank) ? PROSPECT_IF_EXPECTED : PROSPECT_NONE;
}

static bool could_advance(const struct mailbox *mailbox, enum prospect prospect)
{
    return prospect == PROSPECT_SURE || (prospect == PROSPECT_IF_EXPECTED && LOAD(mailbox->work) & WORK_EXPECTED);
}

bool presence_has_work(void)
{
    unsigned work = presence_work();

    return LOAD(own_mailbox->wake_requests) || work & WORK_READY || (work & WORK_EXPECTED && shm_has_frame());
}

bool presence_has_urgent_work(void)
{
    return could_advance(own_mailbox, prospect_of(job.local_rank));
}

static void wake_progress_thread(struct mailbox *mailbox)
{
    if (atomic_exchange(&mailbox->progress_thread.word, THREAD_BUSY) == THREAD_IDLE)
        doorbell_ring(&mailbox->progress_thread, sleep_socket);
}

static void look_at_flagged(int rank)
{
    struct mailbox *mailbox = &mailboxes[rank];
    enum prospect prospect = prospect_of(rank);

    if (prospect == PROSPECT_NONE) {
        rank_word_remove(&segment->may_need_help[rank / RANKS_IN_WORD].ranks, rank_bit(rank));
        if ((prospect = prospect_of(rank)) != PROSPECT_NONE)
            flag(rank);
    }
    if (could_advance(mailbox, prospect) && !attended(mailbox) && LOAD(mailbox->progress_thread.word) == THREAD_IDLE)
        wake_progress_thread(mailbox);
}

int presence_wake_absent(void)
{
    int looks = 0;

    for (int word = 0; word < geometry.set_words; word++) {
        rank_word *flagged = &segment->may_need_help[word].ranks;

        RANKS_EACH (rank, word, LOAD(*flagged)) {
            /* Other waiters strike ranks off meanwhile. */
            if (rank != job.local_rank && LOAD(*flagged) & rank_bit(rank)) {
                look_at_flagged(rank);
                looks++;
            }
        }
    }
    return looks;
}

void presence_thread_idle(void)
{
    atomic_exchange(&own_mailbox->progress_thread.word, THREAD_IDLE);
}

void presence_thread_sleep(void)
{
    while (ACQUIRE(own_mailbox->progress_thread.word) == THREAD_IDLE)
        futex_wait(&own_mailbox->progress_thread.word, THREAD_IDLE, FOREVER);
}

int presence_thread_socket(void)
{
    return thread_socket;
}

bool presence_thread_woken(void)
{
    doorbell_clear(thread_socket);
    return ACQUIRE(own_mailbox->progress_thread.word) != THREAD_IDLE;
}

void presence_wake_own_thread(void)
{
    wake_progress_thread(own_mailbox);
}
