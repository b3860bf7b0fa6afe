/* A pending operation is a send or a receive that an active message has left under way, or a remote access. Each has a
 * serial number, so a flush waits only for those before it, whatever other threads add. Their load is the memory that
 * they hold at either end, and is bounded for each window: past the bound, the next operation waits, though never for
 * more than its own target, as the others may be stuck behind a lock. A short active message that leaves at once has no
 * pending operation. */
#include "rma/origin.h"

#include "base/memory.h"

enum {
    LOAD_LIMIT = 1 << 20,
    /* What a target is asked to keep for one origin whose lock it cannot grant yet. */
    UNCONFIRMED_LIMIT = 4 << 10,
    /* A longer get gains more by an early start than by sharing a write. */
    HELD_GET_LIMIT = 4 << 10,
};

struct pending_op {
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

/* A request counts its pending operations in `length`. */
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
static void pending_fail(struct pending_op *pending, int error)
{
    struct window *window = pending->target->window;

    if (pending->request && !pending->request->finished) {
        pending->request->status.error = error;
    } else if (error) {
        window->fault = error;
        window->fault_rank = pending->target->rank;
    }
}

static void pending_end(struct pending_op *pending)
{
    if (pending->request)
        origin_let_go(pending->request);
    pending->target->window->load -= pending->load;
    list_remove(&pending->of_target);
    list_remove(&pending->of_window);
    free(pending);
}

static void pending_finish(struct request *message)
{
    struct pending_op *pending = message->owner;
    struct datatype *type = pending->unpacks.data.type;
    int answer;

    if (!message->sending && message->status.bytes != pending->expected) {
        pending_fail(pending, ERR_RMA_RANGE);
    } else if (pending->is_answer) {
        memcpy(&answer, pending->bytes, sizeof answer);
        pending_fail(pending, answer);
    } else if (type) {
        buffer_unpack(pending->unpacks.data, pending->unpacks.offset, pending->bytes, message->status.bytes);
    }
    if (type)
        datatype_release(type);
    pending_end(pending);
    request_free(message);
}

/* It has room for `room` bytes, and the target may hold `held` more for it. */
static struct pending_op *pending_new(struct peer *target, size_t room, size_t held, struct request *request)
{
    struct window *window = target->window;
    struct pending_op *pending = memory_resize(NULL, 1, sizeof *pending + room);

    /* Field by field, since clearing the whole takes a slow string instruction. */
    pending->serial = window->pending_begun++;
    pending->load = sizeof *pending + sizeof *request + room + held;
    pending->target = target;
    pending->request = request;
    pending->unpacks.data.type = NULL;
    pending->is_answer = false;
    pending->expected = 0;
    list_append(&target->pending_ops, &pending->of_target);
    list_append(&window->pending_ops, &pending->of_window);
    window->load += pending->load;
    if (request)
        request->length++;
    return pending;
}

static void pending_start(struct pending_op *pending, struct request *message)
{
    message->owner = pending;
    message->finished = pending_finish;
    if (message->sending)
        send_start(message);
    else
        receive_start(message);
}

static void expect_reply(struct peer *target, const struct active_message *am, struct destination to,
                         struct request *request)
{
    bool is_answer = !to.data.type, in_place = am->kind == AM_GET && !am->stride_count;
    bool staged = is_answer || (!buffer_is_contiguous(to.data) && !in_place);
    size_t bytes = is_answer ? sizeof(int) : am->bytes;
    struct pending_op *pending = pending_new(target, staged ? bytes : 0, in_place ? 0 : bytes, request);
    struct buffer data = to.data;

    pending->is_answer = is_answer;
    if (staged) {
        data = buffer_of_bytes(pending->bytes, bytes);
        pending->unpacks = to;
        if (!is_answer)
            datatype_retain(to.data.type);
    } else if (buffer_is_contiguous(to.data)) {
        data = buffer_run(data, to.offset, bytes);
    }
    pending->expected = bytes;
    pending_start(pending, window_receive_new(target->window, target->rank, TAG_REPLY, data));
}

/* It counts as a frame, so that nobody takes a job for deadlocked while one is under way. */
static void access_done(void *owner)
{
    struct pending_op *pending = owner;

    progress.frames_received++;
    pending->target->remote_accesses--;
    pending_end(pending);
    wakeup_announce();
}

static enum remote_outcome access_try(struct peer *target, struct remote_access access, struct request *request)
{
    access.done = access_done;
    access.owner = pending_new(target, 0, 0, request);

    enum remote_outcome outcome = route_access(peer_route(target), access);

    if (outcome != REMOTE_BEGUN)
        pending_end(access.owner);
    progress.frames_sent += outcome == REMOTE_BEGUN;
    target->remote_accesses += outcome == REMOTE_BEGUN;
    return outcome;
}

bool origin_access(struct peer *target, struct remote_access access, struct request *request)
{
    enum remote_outcome outcome = access_try(target, access, request);

    if (UNLIKELY(outcome == REMOTE_FULL))
        WAIT_UNTIL((outcome = access_try(target, access, request)) != REMOTE_FULL);
    return outcome == REMOTE_BEGUN;
}

void origin_await_room(struct peer *target)
{
    if (UNLIKELY(target->unconfirmed_load > UNCONFIRMED_LIMIT))
        origin_flush(target);
    if (UNLIKELY(target->window->load > LOAD_LIMIT))
        WAIT_UNTIL(target->window->load <= LOAD_LIMIT / 2 || list_empty(&target->pending_ops));
    origin_await_turn(target);
}

/* An operation waits for the ending that is likely to follow, so that both share a write. A put or an accumulate always
 * needs one. A get or a fetch needs only an unlock, so where none is in sight it starts at once, as does a request. */
static enum flush_mode am_flush_mode(const struct peer *target, const struct active_message *am,
                                     const struct request *request)
{
    bool reads = am->kind == AM_GET || am->kind == AM_FETCH;
    bool unlock_is_near = am->lock || (target->lock && target->window->access == ACCESS_LOCKS);

    if (am->endings)
        return FLUSH_NOW;
    return !request && (!reads || (unlock_is_near && am->bytes <= HELD_GET_LIMIT)) ? FLUSH_LATER : FLUSH_BURST;
}

void origin_send(struct peer *target, struct active_message *am, size_t length, struct destination outside,
                 struct request *request)
{
    bool replied = am->kind == AM_GET || am->kind == AM_FETCH || am->endings & ENDING_ANSWER;

    am->lock = target->lock_unsent ? target->lock : LOCK_NONE;
    target->lock_unsent = false;
    if (target->lock_unconfirmed)
        target->unconfirmed_load += length + MESSAGE_OVERHEAD + (am->kind == AM_PUT_LONG ? am->bytes : 0);
    if (!send_urgently(peer_address(target, TAG_AM), buffer_of_bytes(am, length), am_flush_mode(target, am, request))) {
        struct pending_op *pending = pending_new(target, length, 0, request);

        pending_start(pending,
                      peer_send_new(target, TAG_AM, buffer_of_bytes(memcpy(pending->bytes, am, length), length)));
    }
    /* The active message is on its way meanwhile. */
    if (replied)
        expect_reply(target, am, am->endings ? (struct destination){0} : outside, request);
    else if (am->kind != AM_NOTHING && list_empty(&target->unflushed))
        list_append(&target->window->unflushed, &target->unflushed);
    if (am->kind == AM_PUT_LONG)
        pending_start(pending_new(target, 0, 0, request), peer_send_new(target, TAG_PAYLOAD, outside.data));
}

void origin_end(struct peer *target, unsigned endings)
{
    /* No message is sure to come behind a remote access. */
    if (UNLIKELY(target->remote_accesses) && endings)
        origin_await(target);
    /* An unlock is always answered: the origin's next step may depend on the lock being free. */
    if (!list_empty(&target->unflushed) || target->lock_unsent || endings & ENDING_UNLOCK)
        endings |= ENDING_ANSWER;
    list_detach(&target->unflushed);
    if (endings)
        origin_send(target, &(struct active_message){.endings = endings}, sizeof(struct active_message),
                    (struct destination){0}, NULL);
}

OUT_OF_LINE void origin_await(struct peer *target)
{
    uint64_t begun = target->window->pending_begun;

    WAIT_UNTIL(list_empty(&target->pending_ops) ||
               CONTAINER_OF(target->pending_ops.next, struct pending_op, of_target)->serial >= begun);
}

OUT_OF_LINE void origin_await_all(struct window *window)
{
    uint64_t begun = window->pending_begun;

    WAIT_UNTIL(list_empty(&window->pending_ops) ||
               CONTAINER_OF(window->pending_ops.next, struct pending_op, of_window)->serial >= begun);
}

OUT_OF_LINE void origin_flush(struct peer *target)
{
    /* Another thread may ask for the lock meanwhile, and this flush does not confirm that. */
    unsigned requests = target->lock_requests;

    origin_end(target, 0);
    origin_await(target);
    target->lock_unconfirmed &= target->lock_requests != requests;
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
