#include "p2p/wire/coalesce.h"

#include "base/clock.h"
#include "p2p/core/alarm.h"
#include "p2p/wire/outbox.h"

enum {
    /* Sends further apart than this are no burst. */
    BURST_GAP = 20 * MICROSECOND,
    HOLD_LIMIT = 500 * MICROSECOND,
    /* Every deadline wakes the progress thread, even if the frame has left, so those of FLUSH_LATER are rare. */
    LATER_LIMIT = 4 * MILLISECOND,
    /* A longer message takes more time to copy than its write would save. */
    HELD_MESSAGE_LIMIT = 4 << 10,
    HELD_BYTES_LIMIT = 16 << 10,
    /* A clock costs as much as a message, so in a burst that already holds some it is read only this often. */
    FRAMES_BETWEEN_CLOCKS = 16,
};

struct coalescing coalescing;

static struct list bursts = LIST_INIT(bursts);

bool coalesce_admits(const struct link *link)
{
    return settings.coalesce == SETTING_ON || !route_is_stalled(&link->route);
}

void coalesce_push(struct link *link)
{
    link->held = 0;
    route_flush(&link->route);
    if (route_is_stalled(&link->route))
        outbox_keep_busy(link);
}

OUT_OF_LINE void coalesce_push_all(void)
{
    LIST_EACH (node, &bursts) {
        list_detach(node);
        coalesce_push(CONTAINER_OF(node, struct link, burst));
    }
    coalescing.bursting = false;
    STORE(coalescing.deadline, 0);
}

static void bursts_add(struct link *link)
{
    if (list_empty(&link->burst))
        list_append(&bursts, &link->burst);
    coalescing.bursting = true;
}

static void begin_burst(struct link *link)
{
    coalesce_push(link);
    link->sent_at = clock_now();
    bursts_add(link);
}

static void deadline_set(int64_t deadline)
{
    atomic_store(&coalescing.deadline, deadline);
    alarm_set(deadline);
}

static void hold(struct link *link)
{
    if (link->held++ % FRAMES_BETWEEN_CLOCKS)
        return;

    int64_t now = clock_now(), deadline = LOAD(coalescing.deadline);

    if (link->held == 1 && now - link->sent_at > BURST_GAP)
        begin_burst(link);
    else if (!deadline || deadline > now + HOLD_LIMIT)
        deadline_set(now + HOLD_LIMIT);
    else if (now > deadline)
        coalesce_push_all();
}

static void hold_for_later(struct link *link)
{
    bursts_add(link);
    if (!LOAD(coalescing.deadline))
        deadline_set(clock_now() + LATER_LIMIT);
}

OUT_OF_LINE void coalesce_frame(struct link *link, uint8_t kind, enum flush_mode flush, size_t body_bytes)
{
    stats.internode_messages_sent += link->on_other_node && (kind <= FRAME_RTS || kind == FRAME_PIPELINED);
    /* With no progress thread, nobody would keep the deadline. */
    if (flush != FLUSH_QUEUED && settings.progress == PROGRESS_MANUAL)
        flush = FLUSH_NOW;
    if (flush == FLUSH_NOW || settings.coalesce == SETTING_OFF || body_bytes > HELD_MESSAGE_LIMIT)
        coalesce_push(link);
    else if (route_unsent(&link->route) >= HELD_BYTES_LIMIT || (flush == FLUSH_BURST && list_empty(&link->burst)))
        begin_burst(link);
    else if (flush == FLUSH_BURST)
        hold(link);
    else if (flush == FLUSH_LATER)
        hold_for_later(link);
}
