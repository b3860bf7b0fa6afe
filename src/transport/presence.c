#include "transport/presence.h"

#include "base/error.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "transport/transport.h"

#include <poll.h>

enum { KNOCK_POLL = 1, KNOCK_STARVED = 2 };
enum { HELPER_BUSY, HELPER_IDLE };

enum { TEST_COUNTS_AS_WAITING = 50 * MICROSECOND };

static int sleep_socket = -1, helper_socket = -1;

int presence_open_sockets(void)
{
    TRY(bell_open(&own_mailbox->asleep, &sleep_socket));
    return bell_open(&own_mailbox->helper, &helper_socket);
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
        bell_ring(&mailbox->asleep, sleep_socket);
}

OUT_OF_LINE void route_alert(struct route *route)
{
    fence_full();
    wake(route->mailbox);
}

static void knock(struct mailbox *mailbox, unsigned reason)
{
    atomic_fetch_or(&mailbox->knocks, reason);
    fence_full();
    wake(mailbox);
}

void route_knock(struct route *route)
{
    if (!route->connection)
        knock(route->mailbox, KNOCK_POLL);
}

void presence_ask_for_room(struct mailbox *reader)
{
    /* Either the reader has yet to take the knock, and will then see `blocked`, or this knocks again. */
    fence_full();
    if (!(LOAD(reader->knocks) & KNOCK_STARVED))
        knock(reader, KNOCK_STARVED);
}

/* It follows a poll, so there is room again. Who asked for it is not recorded: every blocked rank is told. */
OUT_OF_LINE void presence_answer_knocks(void)
{
    if (!(atomic_exchange(&own_mailbox->knocks, 0) & KNOCK_STARVED))
        return;
    fence_full();
    for (int index = 0; index < job.local_size; index++)
        if (LOAD(segment->mailboxes[index].blocked))
            knock(&segment->mailboxes[index], KNOCK_POLL);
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
            bell_clear(sleep_socket);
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
    return LOAD(own_mailbox->knocks) || any_ring(own_mailbox, ring_has_frame);
}

static bool could_advance(struct mailbox *mailbox, bool (*holds_cause)(struct ring *))
{
    unsigned work = LOAD(mailbox->work);

    return LOAD(mailbox->knocks) || work & WORK_READY || (work & WORK_EXPECTED && any_ring(mailbox, holds_cause));
}

bool presence_has_work(void)
{
    return could_advance(own_mailbox, ring_has_frame);
}

bool presence_has_urgent_work(void)
{
    return could_advance(own_mailbox, ring_has_urgent_frame);
}

static void ring_helper(struct mailbox *mailbox)
{
    if (atomic_exchange(&mailbox->helper.word, HELPER_BUSY) == HELPER_IDLE)
        bell_ring(&mailbox->helper, sleep_socket);
}

void presence_ring_absent(void)
{
    for (struct mailbox *peer = segment->mailboxes; peer != segment->mailboxes + job.local_size; peer++)
        if (peer != own_mailbox && !attended(peer) && LOAD(peer->helper.word) == HELPER_IDLE &&
            could_advance(peer, ring_has_urgent_frame))
            ring_helper(peer);
}

void presence_helper_idle(void)
{
    atomic_exchange(&own_mailbox->helper.word, HELPER_IDLE);
}

void presence_helper_sleep(void)
{
    while (ACQUIRE(own_mailbox->helper.word) == HELPER_IDLE)
        futex_wait(&own_mailbox->helper.word, HELPER_IDLE, FOREVER);
}

int presence_helper_socket(void)
{
    return helper_socket;
}

bool presence_helper_rung(void)
{
    bell_clear(helper_socket);
    return ACQUIRE(own_mailbox->helper.word) != HELPER_IDLE;
}

void presence_ring_own_helper(void)
{
    ring_helper(own_mailbox);
}
