/* One standing receive takes every origin's active messages. A short put or an accumulate is served as it arrives, so
 * that a stream of them never queues. Any other may send, which a frame's handler must not, so it is served in a task.
 * An active message that must wait, for a lock or for earlier data, is parked, and its origin's later ones behind it;
 * origin.c bounds how many those are. */
#include "rma/server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "rma/active_message.h"
#include "rma/lock.h"
#include "rma/regions.h"

struct parked {
    struct list node;
    uint64_t am[];
};

static void copy_sent(struct request *send)
{
    struct peer *origin = send->owner;

    origin->window->serving--;
    free(send->data.base);
    request_free(send);
}

static void origin_mark_resumable(struct peer *origin)
{
    if (list_empty(&origin->resumable))
        list_append(&origin->window->resumable, &origin->resumable);
    server_wake(origin->window, origin->window->self->rank);
}

static void data_moved(struct request *request)
{
    struct peer *origin = request->owner;

    origin->window->serving--;
    if (!--origin->moving && !list_empty(&origin->parked))
        origin_mark_resumable(origin);
    request_free(request);
}

static struct request *server_adopt(struct peer *origin, struct request *request, void (*finished)(struct request *))
{
    request->owner = origin;
    request->finished = finished;
    origin->window->serving++;
    return request;
}

static void replies_push(struct window *window)
{
    if (window->replying)
        coalesce_push(window->replying);
    window->replying = NULL;
}

/* Only server_run replies. What it has for one origin in a row shares a write. */
static bool send_short(struct peer *peer, enum window_tag tag, struct buffer data)
{
    struct address to = peer_address(peer, tag);
    struct link *link = link_to(to.process);
    bool gathers = link->route.can.coalesce && tag == TAG_REPLY;

    if (gathers && link != peer->window->replying) {
        replies_push(peer->window);
        peer->window->replying = link;
    }
    return send_urgently(to, data, gathers ? FLUSH_QUEUED : FLUSH_NOW);
}

static void send_copy(struct peer *peer, enum window_tag tag, const void *data, size_t bytes)
{
    if (!send_short(peer, tag, buffer_of_bytes(data, bytes)))
        send_start(
            server_adopt(peer, peer_send_new(peer, tag, buffer_of_bytes(memory_copy(data, bytes), bytes)), copy_sent));
}

void server_wake(struct window *window, int rank)
{
    if (rank != window->self->rank) {
        send_copy(window_peer(window, rank), TAG_AM, NULL, 0);
        return;
    }
    window->woken = true;
    if (!window->busy)
        task_queue(&window->task);
    window->busy = true;
}

/* A target that is outside MPI runs no timers, so the waiting origin runs this one. */
static void bypass_retry(struct reminder *reminder)
{
    struct peer *target = CONTAINER_OF(reminder, struct peer, bypass_retry);

    if (target->lock_block)
        server_try_bypass_later(target, window_lock_try_bypass(target));
    else if (target->lock || !list_empty(&target->pending_ops))
        send_copy(target, TAG_AM, &(struct active_message){.kind = AM_TRY_BYPASS}, sizeof(struct active_message));
}

void server_try_bypass_later(struct peer *target, int64_t delay)
{
    if (delay)
        reminder_set(&target->bypass_retry, bypass_retry, clock_now() + delay);
}

static void reply_in_place(struct peer *origin, struct buffer data)
{
    if (send_short(origin, TAG_REPLY, data))
        return;
    origin->moving++;
    send_start(server_adopt(origin, peer_send_new(origin, TAG_REPLY, data), data_moved));
}

static void receive_in_place(struct peer *origin, struct buffer data)
{
    origin->moving++;
    receive_start(
        server_adopt(origin, window_receive_new(origin->window, origin->rank, TAG_PAYLOAD, data), data_moved));
}

static void am_refuse(struct peer *origin, const struct active_message *am)
{
    if (am->kind == AM_GET || am->kind == AM_FETCH) {
        send_copy(origin, TAG_REPLY, NULL, 0);
        return;
    }
    origin->fault = ERR_RMA_RANGE;
    if (am->kind == AM_PUT_LONG)
        receive_in_place(origin, buffer_of_bytes(NULL, 0));
}

static void am_end(struct peer *origin, unsigned endings)
{
    struct window *window = origin->window;

    if (endings & ENDING_UNLOCK) {
        if (!origin->claim.kind)
            STORE(window->self->flags[origin->rank], LOCK_NONE);
        window_lock_release(window->self, origin->claim);
        origin->claim = (struct claim){0};
    }
    if (endings & ENDING_COMPLETE) {
        window->completions_due--;
        wakeup_announce();
    }
    if (endings & ENDING_ANSWER) {
        send_copy(origin, TAG_REPLY, &origin->fault, sizeof origin->fault);
        origin->fault = OK;
    }
}

static void am_access(struct peer *origin, const struct active_message *am)
{
    struct window *window = origin->window;
    struct spread place = {.bytes = am->bytes, am->strides, am->stride_count};
    char old[UPDATE_LIMIT];

    if (!regions_locate(window, am->displacement, am->shift, &place)) {
        am_refuse(origin, am);
    } else if (am->kind == AM_PUT && !place.count) {
        copy_short(place.base, am_data(am), place.bytes);
    } else if (am->kind == AM_PUT) {
        spread_scatter(place, am_data(am));
    } else if (am->kind == AM_PUT_LONG) {
        receive_in_place(origin, buffer_of_bytes(place.base, place.bytes));
    } else if (am->kind == AM_GET && !place.count) {
        reply_in_place(origin, buffer_of_bytes(place.base, place.bytes));
    } else if (am->kind == AM_GET) {
        spread_gather(place, old);
        send_copy(origin, TAG_REPLY, old, place.bytes);
    } else {
        bool fetches = am->kind == AM_FETCH;
        float_mode own = float_mode_enter(float_mode_without_traps(am->mode));

        update_apply(window->self, place,
                     (struct update){am->op, &datatype_builtins[am->basic], am_data(am), fetches ? old : NULL});
        float_mode_enter(own);
        if (fetches)
            send_copy(origin, TAG_REPLY, old, place.bytes);
    }
}

static void am_perform(struct peer *origin, const struct active_message *am)
{
    if (am->kind != AM_NOTHING)
        am_access(origin, am);
    if (am->endings)
        am_end(origin, am->endings);
}

static void claim_try_bypass(struct peer *origin)
{
    origin->wants_bypass = true;
    origin_mark_resumable(origin);
}

static void claim_await(struct peer *origin)
{
    struct window *window = origin->window;
    bool reads = origin->claim.kind == LOCK_SHARED;

    list_append(reads ? &window->readers : &window->writers, &origin->claiming);
    /* A neighbour may release the lock and leave MPI, while the only rank that waits is on another node and cannot
     * ring this one. A collective has the same need, and keeps the progress thread looking. */
    progress_note_collective();
    if (reads)
        claim_try_bypass(origin);
}

/* Claims of one kind are granted in order. */
static void claims_review(struct window *window, struct list *waiting)
{
    LIST_EACH (node, waiting) {
        struct peer *origin = CONTAINER_OF(node, struct peer, claiming);

        if (!window_lock_granted(window->self, origin->rank, &origin->claim))
            return;
        list_detach(node);
        STORE(progress.collectives, LOAD(progress.collectives) - 1);
        origin_mark_resumable(origin);
    }
}

/* False if the message must wait. It is asked again until it need not. */
static bool am_admit(struct peer *origin, struct active_message *am)
{
    if (am->lock) {
        origin->claim = window_lock_claim(origin->window->self, origin->rank, am->lock);
        am->lock = LOCK_NONE;
        if (!origin->claim.grant)
            claim_await(origin);
    }
    return list_empty(&origin->claiming) && !(am->endings && origin->moving);
}

static void am_take(struct peer *origin, struct active_message *am, size_t bytes)
{
    if (UNLIKELY(am->kind == AM_TRY_BYPASS)) {
        claim_try_bypass(origin);
        return;
    }
    if (UNLIKELY(am->kind == AM_TRY_BYPASS_LATER)) {
        server_try_bypass_later(origin, (int64_t)am->bytes);
        return;
    }
    if (list_empty(&origin->parked) && am_admit(origin, am)) {
        am_perform(origin, am);
        return;
    }

    struct parked *parked = memory_resize(NULL, 1, sizeof *parked + bytes);

    memcpy(parked->am, am, bytes);
    list_append(&origin->parked, &parked->node);
}

static void parked_resume(struct peer *origin)
{
    int64_t delay =
        origin->wants_bypass && !list_empty(&origin->claiming) ? window_lock_try_bypass(origin->window->self) : 0;

    origin->wants_bypass = false;
    if (delay)
        send_copy(origin, TAG_AM, &(struct active_message){AM_TRY_BYPASS_LATER, .bytes = delay},
                  sizeof(struct active_message));
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a node leaves the list before it is freed */
    LIST_EACH (node, &origin->parked) {
        struct parked *parked = CONTAINER_OF(node, struct parked, node);
        struct active_message *am = (struct active_message *)parked->am;

        if (!am_admit(origin, am))
            return;
        am_perform(origin, am);
        list_remove(node);
        free(parked);
    }
}

/* Serves or parks the message in the inbox, and listens for the next, which may have arrived when this returns. */
static void inbox_take(struct window *window)
{
    struct request *standing = window->standing;

    window->arrived = false;
    if (standing->status.bytes)
        am_take(window_peer(window, standing->status.source), window->inbox, standing->status.bytes);
    else
        window->woken = true;
    progress.active_messages_served++;
    standing->stage = STAGE_QUEUED;
    receive_start(standing);
}

static bool inbox_needs_no_send(const struct window *window)
{
    return window->standing->status.bytes && !window->inbox->endings &&
           (window->inbox->kind == AM_PUT || window->inbox->kind == AM_ACCUMULATE);
}

static void am_arrived(struct request *standing)
{
    struct window *window = standing->owner;

    window->arrived = true;
    if (window->busy)
        return;
    window->busy = true;
    while (window->arrived && inbox_needs_no_send(window))
        inbox_take(window);
    window->busy = window->arrived || window->woken;
    if (window->busy)
        task_queue(&window->task);
}

static void server_run(struct task *task)
{
    struct window *window = CONTAINER_OF(task, struct window, task);

    while (window->arrived || window->woken) {
        if (!window->woken) {
            inbox_take(window);
            continue;
        }
        window->woken = false;
        claims_review(window, &window->readers);
        claims_review(window, &window->writers);
        while (!list_empty(&window->resumable)) {
            struct peer *origin = CONTAINER_OF(window->resumable.next, struct peer, resumable);

            list_detach(&origin->resumable);
            parked_resume(origin);
        }
    }
    window->busy = false;
    replies_push(window);
}

void server_open(struct window *window)
{
    window->task.run = server_run;
    window->inbox = memory_resize(NULL, 1, AM_LIMIT);
    window->standing = window_receive_new(window, ANY, TAG_AM, buffer_of_bytes(window->inbox, AM_LIMIT));
    window->standing->owner = window;
    window->standing->finished = am_arrived;
    receive_start(window->standing);
}

void server_close(struct window *window)
{
    WAIT_UNTIL(!window->busy && !window->serving);

    struct request *standing = window->standing;

    standing->finished = NULL;
    standing->kind->cancel(standing);
    p2p_complete(standing, NULL);
    free(window->inbox);
}
