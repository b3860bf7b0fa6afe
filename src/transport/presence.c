#include "transport/presence.h"

#include "base/error.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "transport/transport.h"

#include <poll.h>

enum { WAKE_TO_POLL = 1, WAKE_FOR_ROOM = 2 };
enum { THREAD_BUSY, THREAD_IDLE };

enum { TEST_COUNTS_AS_WAITING = 50 * MICROSECOND };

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

static void wake(struct mailbox *mailbox)
{
    if (LOAD(mailbox->asleep.word) && atomic_exchange(&mailbox->asleep.word, 0))
        doorbell_ring(&mailbox->asleep, sleep_socket);
}

OUT_OF_LINE void route_alert(struct route *route)
{
    fence_full();
    wake(route->mailbox);
}

static void request_wake(struct mailbox *mailbox, unsigned reason)
{
    atomic_fetch_or(&mailbox->wake_requests, reason);
    fence_full();
    wake(mailbox);
}

void route_wake(struct route *route)
{
    if (!route->connection)
        request_wake(route->mailbox, WAKE_TO_POLL);
}

void presence_ask_for_room(struct mailbox *reader)
{
    /* Either the reader has yet to take the wake request, and will then see `blocked`, or this makes another. */
    fence_full();
    if (!(LOAD(reader->wake_requests) & WAKE_FOR_ROOM))
        request_wake(reader, WAKE_FOR_ROOM);
}

/* It follows a poll, so there is room again. Who asked for it is not recorded: every blocked rank is told. */
OUT_OF_LINE void presence_serve_wake_requests(void)
{
    if (!(atomic_exchange(&own_mailbox->wake_requests, 0) & WAKE_FOR_ROOM))
        return;
    fence_full();
    for (int index = 0; index < job.local_size; index++)
        if (LOAD(segment->mailboxes[index].blocked))
            request_wake(&segment->mailboxes[index], WAKE_TO_POLL);
}

void presence_prepare_sleep(void)
{
    STORE(own_mailbox->asleep.word, 1);
    if (LOAD(segment->fenced))
        fence_full();
    else
        fence_heavy(FENCE_PROCESSES);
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
    wake(own_mailbox);
}

static bool any_ring(struct mailbox *mailbox, bool (*holds)(struct ring *))
{
    unsigned last = MIN(LOAD(mailbox->rings_taken), OWN_RINGS);

    for (unsigned index = 0; index <= last; index++)
        if (holds(&mailbox->rings[index]))
            return true;
    return false;
}

bool presence_has_mail(void)
{
    return LOAD(own_mailbox->wake_requests) || any_ring(own_mailbox, ring_has_frame);
}

static bool could_advance(struct mailbox *mailbox, bool (*holds_cause)(struct ring *))
{
    unsigned work = LOAD(mailbox->work);

    return LOAD(mailbox->wake_requests) || work & WORK_READY ||
           (work & WORK_EXPECTED && any_ring(mailbox, holds_cause));
}

bool presence_has_work(void)
{
    return could_advance(own_mailbox, ring_has_frame);
}

bool presence_has_urgent_work(void)
{
    return could_advance(own_mailbox, ring_has_urgent_frame);
}

static void wake_progress_thread(struct mailbox *mailbox)
{
    if (atomic_exchange(&mailbox->progress_thread.word, THREAD_BUSY) == THREAD_IDLE)
        doorbell_ring(&mailbox->progress_thread, sleep_socket);
}

void presence_wake_absent(void)
{
    for (struct mailbox *peer = segment->mailboxes; peer != segment->mailboxes + job.local_size; peer++)
        if (peer != own_mailbox && !attended(peer) && LOAD(peer->progress_thread.word) == THREAD_IDLE &&
            could_advance(peer, ring_has_urgent_frame))
            wake_progress_thread(peer);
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
