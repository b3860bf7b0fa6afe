/* An errand is a send or a receive that an order has left under way. Each has a serial number, so a flush waits only
 * for those before it, whatever other threads add. Their load is the memory that they hold at either end, and is
 * bounded for each window: past the bound, the next operation waits, though never for more than its own target, as
 * the others may be stuck behind a lock. A short order that leaves at once has no errand. */
#include "rma/origin.h"

#include "base/memory.h"

enum {
    LOAD_LIMIT = 1 << 20,
    /* What a target is asked to keep for one origin whose lock it cannot grant yet. */
    UNCONFIRMED_LIMIT = 4 << 10,
};

struct errand {
    struct list of_target, of_window;
    uint64_t serial;
    size_t load;
    size_t expected; /* in a reply */
    struct peer *target;
    struct request *request;    /* the user's, or NULL */
    struct destination unpacks; /* where `bytes` go when they have arrived, if it has a type */
    bool is_answer;
    char bytes[];
};

/* A request counts its errands in `length`. */
struct request *origin_request_new(struct window *window)
{
    static const struct request_kind kind;
    struct request *request = request_new(&kind, &window->comm->team, buffer_of_bytes(NULL, 0));

    request->status = STATUS_EMPTY;
    request->length = 1;
    return request;
}

void origin_let_go(struct request *request)
{
    if (!--request->length)
        request_finish(request);
}

/* A request's error is reported by the call that completes it. */
static void errand_fail(struct errand *errand, int error)
{
    struct window *window = errand->target->window;

    if (errand->request && !errand->request->finished) {
        errand->request->status.error = error;
    } else if (error) {
        window->fault = error;
        window->fault_rank = errand->target->rank;
    }
}

static void errand_finish(struct request *message)
{
    struct errand *errand = message->owner;
    struct datatype *type = errand->unpacks.data.type;
    int answer;

    if (!message->sending && message->status.bytes != errand->expected) {
        errand_fail(errand, ERR_RMA_RANGE);
    } else if (errand->is_answer) {
        memcpy(&answer, errand->bytes, sizeof answer);
        errand_fail(errand, answer);
    } else if (type) {
        buffer_unpack(errand->unpacks.data, errand->unpacks.offset, errand->bytes, message->status.bytes);
    }
    if (type)
        datatype_release(type);
    if (errand->request)
        origin_let_go(errand->request);
    errand->target->window->load -= errand->load;
    list_remove(&errand->of_target);
    list_remove(&errand->of_window);
    free(errand);
    request_free(message);
}

/* It has room for `room` bytes, and the target may hold `held` more for it. */
static struct errand *errand_new(struct peer *target, size_t room, size_t held, struct request *request)
{
    struct window *window = target->window;
    struct errand *errand = memory_resize(NULL, 1, sizeof *errand + room);

    *errand = (struct errand){.serial = window->errands_begun++,
                              .load = sizeof *errand + sizeof *request + room + held,
                              .target = target,
                              .request = request};
    list_append(&target->errands, &errand->of_target);
    list_append(&window->errands, &errand->of_window);
    window->load += errand->load;
    if (request)
        request->length++;
    return errand;
}

static void errand_start(struct errand *errand, struct request *message)
{
    message->owner = errand;
    message->finished = errand_finish;
    if (message->sending)
        send_start(message);
    else
        receive_start(message);
}

static void expect_reply(struct peer *target, const struct order *order, struct destination to, struct request *request)
{
    bool is_answer = !to.data.type, in_place = order->kind == ORDER_GET && !order->stride_count;
    bool staged = is_answer || (!buffer_is_contiguous(to.data) && !in_place);
    size_t bytes = is_answer ? sizeof(int) : order->bytes;
    struct errand *errand = errand_new(target, staged ? bytes : 0, in_place ? 0 : bytes, request);
    struct buffer data = to.data;

    errand->is_answer = is_answer;
    if (staged) {
        data = buffer_of_bytes(errand->bytes, bytes);
        errand->unpacks = to;
        if (!is_answer)
            datatype_retain(to.data.type);
    } else if (buffer_is_contiguous(to.data)) {
        data = buffer_run(data, to.offset, bytes);
    }
    errand->expected = bytes;
    errand_start(errand, window_receive_new(target->window, target->rank, TAG_REPLY, data));
}

void origin_await_room(struct peer *target)
{
    if (UNLIKELY(target->unconfirmed_load > UNCONFIRMED_LIMIT))
        origin_flush(target);
    if (UNLIKELY(target->window->load > LOAD_LIMIT))
        WAIT_UNTIL(target->window->load <= LOAD_LIMIT / 2 || list_empty(&target->errands));
}

void origin_send(struct peer *target, struct order *order, size_t length, struct destination outside,
                 struct request *request)
{
    bool replied = order->kind == ORDER_GET || order->kind == ORDER_FETCH || order->endings & ENDING_ANSWER;

    order->lock = target->lock_unsent ? target->lock : LOCK_NONE;
    target->lock_unsent = false;
    if (target->lock_unconfirmed)
        target->unconfirmed_load += length + MESSAGE_OVERHEAD + (order->kind == ORDER_PUT_LONG ? order->bytes : 0);
    if (!send_urgently(peer_address(target, TAG_ORDER), buffer_of_bytes(order, length),
                       order->endings ? HASTE_NOW : HASTE_BURST)) {
        struct errand *errand = errand_new(target, length, 0, request);

        errand_start(errand,
                     peer_send_new(target, TAG_ORDER, buffer_of_bytes(memcpy(errand->bytes, order, length), length)));
    }
    /* The order is on its way meanwhile. */
    if (replied)
        expect_reply(target, order, outside, request);
    else if (order->kind != ORDER_NOTHING && list_empty(&target->unflushed))
        list_append(&target->window->unflushed, &target->unflushed);
    if (order->kind == ORDER_PUT_LONG)
        errand_start(errand_new(target, 0, 0, request), peer_send_new(target, TAG_PAYLOAD, outside.data));
}

void origin_end(struct peer *target, unsigned endings)
{
    /* An unlock is always answered: the origin's next step may depend on the lock being free. */
    if (!list_empty(&target->unflushed) || target->lock_unsent || endings & ENDING_UNLOCK)
        endings |= ENDING_ANSWER;
    list_detach(&target->unflushed);
    if (endings)
        origin_send(target, &(struct order){.endings = endings}, sizeof(struct order), (struct destination){0}, NULL);
}

OUT_OF_LINE void origin_await(struct peer *target)
{
    uint64_t begun = target->window->errands_begun;

    WAIT_UNTIL(list_empty(&target->errands) ||
               CONTAINER_OF(target->errands.next, struct errand, of_target)->serial >= begun);
}

OUT_OF_LINE void origin_await_all(struct window *window)
{
    uint64_t begun = window->errands_begun;

    WAIT_UNTIL(list_empty(&window->errands) ||
               CONTAINER_OF(window->errands.next, struct errand, of_window)->serial >= begun);
}

OUT_OF_LINE void origin_flush(struct peer *target)
{
    origin_end(target, 0);
    origin_await(target);
    target->lock_unconfirmed = target->lock_unsent;
    target->unconfirmed_load = 0;
}

OUT_OF_LINE void origin_flush_all(struct window *window)
{
    LIST_EACH (node, &window->unflushed)
        origin_end(CONTAINER_OF(node, struct peer, unflushed), 0);
    origin_await_all(window);
}

int origin_take_fault(struct window *window)
{
    int fault = window->fault;

    window->fault = OK;
    return FAIL(fault,
                "an operation reached outside the memory that rank %d exposes in the window. Check its displacement, "
                "count and datatype against that rank's size and displacement unit.",
                window->fault_rank);
}
