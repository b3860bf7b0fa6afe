/* One standing receive takes every origin's orders. A short put or an accumulate is served as it arrives, so that a
 * stream of them never queues. Any other may send, which a frame's handler must not, so it is served in a task. An
 * order that must wait, for a lock or for earlier data, is parked, and its origin's later ones behind it; origin.c
 * bounds how many those are. */
#include "rma/server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "rma/guard.h"
#include "rma/order.h"
#include "rma/regions.h"

struct parked {
    struct list node;
    uint64_t order[];
};

static void copy_sent(struct request *send)
{
    struct peer *origin = send->owner;

    origin->window->serving--;
    free(send->data.base);
    request_free(send);
}

static void origin_rouse(struct peer *origin)
{
    if (list_empty(&origin->roused))
        list_append(&origin->window->roused, &origin->roused);
    server_stir(origin->window, origin->window->self->rank);
}

static void data_moved(struct request *request)
{
    struct peer *origin = request->owner;

    origin->window->serving--;
    if (!--origin->moving && !list_empty(&origin->parked))
        origin_rouse(origin);
    request_free(request);
}

static struct request *server_adopt(struct peer *origin, struct request *request, void (*finished)(struct request *))
{
    request->owner = origin;
    request->finished = finished;
    origin->window->serving++;
    return request;
}

static void send_copy(struct peer *peer, enum window_tag tag, const void *data, size_t bytes)
{
    if (!send_urgently(peer_address(peer, tag), buffer_of_bytes(data, bytes), HASTE_NOW))
        send_start(
            server_adopt(peer, peer_send_new(peer, tag, buffer_of_bytes(memory_copy(data, bytes), bytes)), copy_sent));
}

void server_stir(struct window *window, int rank)
{
    if (rank != window->self->rank) {
        send_copy(window_peer(window, rank), TAG_ORDER, NULL, 0);
        return;
    }
    window->stirred = true;
    if (!window->busy)
        task_queue(&window->task);
    window->busy = true;
}

/* A target that is away keeps no time, so the origin does, while it waits. */
static void press(struct reminder *reminder)
{
    struct peer *target = CONTAINER_OF(reminder, struct peer, press);

    if (target->station)
        server_press_later(target, guard_press(target));
    else if (target->lock || !list_empty(&target->errands))
        send_copy(target, TAG_ORDER, &(struct order){.kind = ORDER_PRESS}, sizeof(struct order));
}

void server_press_later(struct peer *target, int64_t delay)
{
    if (delay)
        reminder_set(&target->press, press, clock_now() + delay);
}

static void reply_in_place(struct peer *origin, struct buffer data)
{
    if (send_urgently(peer_address(origin, TAG_REPLY), data, HASTE_NOW))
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

static void order_refuse(struct peer *origin, const struct order *order)
{
    if (order->kind == ORDER_GET || order->kind == ORDER_FETCH) {
        send_copy(origin, TAG_REPLY, NULL, 0);
        return;
    }
    origin->fault = ERR_RMA_RANGE;
    if (order->kind == ORDER_PUT_LONG)
        receive_in_place(origin, buffer_of_bytes(NULL, 0));
}

static void order_end(struct peer *origin, unsigned endings)
{
    struct window *window = origin->window;

    if (endings & ENDING_UNLOCK)
        guard_release(window->self, origin->claim);
    if (endings & ENDING_COMPLETE) {
        window->completions_due--;
        news_announce();
    }
    if (endings & ENDING_ANSWER) {
        send_copy(origin, TAG_REPLY, &origin->fault, sizeof origin->fault);
        origin->fault = OK;
    }
}

static void order_perform(struct peer *origin, const struct order *order)
{
    struct window *window = origin->window;
    struct spread place = {.bytes = order->bytes, order->strides, order->stride_count};
    char old[UPDATE_LIMIT];

    if (order->kind == ORDER_NOTHING) {
        order_end(origin, order->endings);
    } else if (!regions_locate(window, order->displacement, order->shift, &place)) {
        order_refuse(origin, order);
    } else if (order->kind == ORDER_PUT) {
        spread_scatter(place, order_data(order));
    } else if (order->kind == ORDER_PUT_LONG) {
        receive_in_place(origin, buffer_of_bytes(place.base, place.bytes));
    } else if (order->kind == ORDER_GET && !place.count) {
        reply_in_place(origin, buffer_of_bytes(place.base, place.bytes));
    } else if (order->kind == ORDER_GET) {
        spread_gather(place, old);
        send_copy(origin, TAG_REPLY, old, place.bytes);
    } else {
        bool fetches = order->kind == ORDER_FETCH;
        float_mode own = float_mode_enter(float_mode_without_traps(order->mode));

        update_apply(
            window->self, place,
            (struct update){order->op, &datatype_builtins[order->basic], order_data(order), fetches ? old : NULL});
        float_mode_enter(own);
        if (fetches)
            send_copy(origin, TAG_REPLY, old, place.bytes);
    }
}

static void claim_press(struct peer *origin)
{
    origin->pressing = true;
    origin_rouse(origin);
}

static void claim_await(struct peer *origin)
{
    struct window *window = origin->window;
    bool reads = origin->claim.kind == LOCK_SHARED;

    list_append(reads ? &window->readers : &window->writers, &origin->claiming);
    /* A neighbour may release the lock and leave MPI, while the only rank that waits is on another node and cannot
     * ring this one. A collective has the same need, and keeps the helper looking. */
    progress_note_collective();
    if (reads)
        claim_press(origin);
}

/* Claims of one kind are granted in order. */
static void claims_review(struct window *window, struct list *waiting)
{
    LIST_EACH (node, waiting) {
        struct peer *origin = CONTAINER_OF(node, struct peer, claiming);

        if (!guard_granted(window->self, origin->rank, &origin->claim))
            return;
        list_detach(node);
        STORE(progress.collectives, LOAD(progress.collectives) - 1);
        origin_rouse(origin);
    }
}

/* False if the order must wait. It is asked again until it need not. */
static bool order_admit(struct peer *origin, struct order *order)
{
    if (order->lock) {
        origin->claim = guard_claim(origin->window->self, origin->rank, order->lock);
        order->lock = LOCK_NONE;
        if (!origin->claim.pass)
            claim_await(origin);
    }
    return list_empty(&origin->claiming) && !(order->endings && origin->moving);
}

static void order_take(struct peer *origin, struct order *order, size_t bytes)
{
    if (UNLIKELY(order->kind == ORDER_PRESS)) {
        claim_press(origin);
        return;
    }
    if (UNLIKELY(order->kind == ORDER_PRESS_LATER)) {
        server_press_later(origin, (int64_t)order->bytes);
        return;
    }
    if (list_empty(&origin->parked) && order_admit(origin, order)) {
        order_perform(origin, order);
        return;
    }

    struct parked *parked = memory_resize(NULL, 1, sizeof *parked + bytes);

    memcpy(parked->order, order, bytes);
    list_append(&origin->parked, &parked->node);
}

static void orders_resume(struct peer *origin)
{
    int64_t delay = origin->pressing && !list_empty(&origin->claiming) ? guard_press(origin->window->self) : 0;

    origin->pressing = false;
    if (delay)
        send_copy(origin, TAG_ORDER, &(struct order){ORDER_PRESS_LATER, .bytes = delay}, sizeof(struct order));
    LIST_EACH (node, &origin->parked) {
        struct parked *parked = CONTAINER_OF(node, struct parked, node);
        struct order *order = (struct order *)parked->order;

        if (!order_admit(origin, order))
            return;
        order_perform(origin, order);
        list_remove(node);
        free(parked);
    }
}

/* Serves or parks the order in the inbox, and listens for the next, which may have arrived when this returns. */
static void inbox_take(struct window *window)
{
    struct request *standing = window->standing;

    window->arrived = false;
    if (standing->status.bytes)
        order_take(window_peer(window, standing->status.source), window->inbox, standing->status.bytes);
    else
        window->stirred = true;
    progress.orders_served++;
    standing->stage = STAGE_QUEUED;
    receive_start(standing);
}

static bool inbox_needs_no_send(const struct window *window)
{
    return window->standing->status.bytes &&
           (window->inbox->kind == ORDER_PUT || window->inbox->kind == ORDER_ACCUMULATE);
}

static void order_arrived(struct request *standing)
{
    struct window *window = standing->owner;

    window->arrived = true;
    if (window->busy)
        return;
    window->busy = true;
    while (window->arrived && inbox_needs_no_send(window))
        inbox_take(window);
    window->busy = window->arrived || window->stirred;
    if (window->busy)
        task_queue(&window->task);
}

static void server_run(struct task *task)
{
    struct window *window = CONTAINER_OF(task, struct window, task);

    while (window->arrived || window->stirred) {
        if (!window->stirred) {
            inbox_take(window);
            continue;
        }
        window->stirred = false;
        claims_review(window, &window->readers);
        claims_review(window, &window->writers);
        while (!list_empty(&window->roused)) {
            struct peer *origin = CONTAINER_OF(window->roused.next, struct peer, roused);

            list_detach(&origin->roused);
            orders_resume(origin);
        }
    }
    window->busy = false;
}

void server_open(struct window *window)
{
    window->task.run = server_run;
    window->inbox = memory_resize(NULL, 1, ORDER_LIMIT);
    window->standing = window_receive_new(window, ANY, TAG_ORDER, buffer_of_bytes(window->inbox, ORDER_LIMIT));
    window->standing->owner = window;
    window->standing->finished = order_arrived;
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
