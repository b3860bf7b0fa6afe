#include "p2p/protocol/rendezvous.h"

#include "base/clock.h"
#include "boot/boot.h"
#include "p2p/progress/progress.h"
#include "p2p/protocol/receive.h"
#include "p2p/wire/outbox.h"

enum {
    /* How long a peer has to turn up. */
    PATIENCE = 10 * MICROSECOND,
    /* Below this the system call costs more than the ring. */
    SINGLE_COPY_LEAST = 4 << 10,
    /* Below this a copy takes less time than a receipt takes to cross a network. */
    RECEIPT_LEAST = 256 << 10,
};

static struct list undecided = LIST_INIT(undecided), cancelling = LIST_INIT(cancelling);

static uint64_t address_for_single_copy(const struct request *request, size_t bytes)
{
    bool suits = settings.single_copy == SETTING_ON && request->data.type->dense && !request->combining &&
                 bytes >= SINGLE_COPY_LEAST;

    return suits ? (uintptr_t)buffer_start(request->data) : 0;
}

struct control transfer_offer(const struct request *send)
{
    size_t bytes = buffer_bytes(send->data);

    return (struct control){.kind = FRAME_OFFER,
                            .id = send->id,
                            .length = bytes,
                            .address = send->link->route.connection ? 0 : address_for_single_copy(send, bytes),
                            .envelope = send->entry.envelope};
}

void transfer_finish(struct request *request)
{
    progress.transfers--;
    if (request->sending)
        request->status = STATUS_EMPTY;
    request_finish(request);
}

/* Tells the peer that its side is over too. That is worth interrupting it for only if a collective waits behind. */
static void finish_both(struct request *request)
{
    struct control head = {.kind = request->sending ? FRAME_WRITTEN : FRAME_TAKEN, .id = request->peer_id};

    outbox_add_note(request->link, head, envelope_is_urgent(request->entry.envelope));
    transfer_finish(request);
}

static enum welcome welcome(const struct request *receive)
{
    if (!receive->plain_room)
        return WELCOME_SHORT;
    return receive->length >= RECEIPT_LEAST ? WELCOME_WITH_RECEIPT : WELCOME_LONG;
}

static void go_through_ring(struct request *request)
{
    if (request->sending) {
        outbox_add_stream(request);
        return;
    }

    struct control accept = {.kind = FRAME_ACCEPT,
                             .id = request->peer_id,
                             .length = request->length,
                             .address = request->link->route.connection
                                            ? welcome(request)
                                            : address_for_single_copy(request, request->length),
                             .receive_id = request->id};

    outbox_add_note(request->link, accept, true);
}

static void go_alone(struct request *request)
{
    struct route *route = &request->link->route;
    char *start = buffer_start(request->data);

    if (request->sending ? route_write(route, request->peer_address, start, request->length)
                         : route_read(route, start, request->peer_address, request->length)) {
        stats.single_copies++;
        finish_both(request);
    } else {
        go_through_ring(request);
    }
}

static void choose_way(struct request *request)
{
    struct route *route = &request->link->route;

    request->stage = STAGE_MOVING;
    if (!request->peer_address || !address_for_single_copy(request, request->length) || !route_may_copy(route) ||
        route_attended(route)) {
        go_through_ring(request);
        return;
    }
    request->undecided_since = clock_now();
    list_append(&undecided, &request->entry.order);
    progress_note_chore();
}

bool transfers_decide(void)
{
    if (list_empty(&undecided))
        return false;

    int64_t now = clock_now();
    bool decided = false;

    LIST_EACH (node, &undecided) {
        struct request *request = request_of_node(node);
        bool attended = route_attended(&request->link->route);

        if (!attended && !progress.on_helper && now - request->undecided_since < PATIENCE)
            continue;
        list_remove(node);
        (attended ? go_through_ring : go_alone)(request);
        decided = true;
    }
    return decided;
}

bool transfers_undecided(void)
{
    return !list_empty(&undecided);
}

void transfer_begin(struct request *receive, struct link *link, const struct control *offer)
{
    receive->link = link;
    receive->peer_id = offer->id;
    receive->peer_address = offer->address;
    receive->length = receive->status.bytes;
    receive->moved = 0;
    receive->stage = STAGE_MOVING;
    progress.transfers++;
    if (link->process == job.rank && !receive->combining) {
        const struct request *send = table_find(&request_table, offer->id);

        buffer_copy(receive->data, send->data, receive->length);
        finish_both(receive);
    } else if (!receive->length) {
        finish_both(receive);
    } else {
        choose_way(receive);
    }
}

static void take_piece(struct request *receive, const void *body, size_t bytes)
{
    receive_store(receive, receive->moved, body, bytes);
    receive->moved += bytes;
    if (receive->link->route.connection && welcome(receive) == WELCOME_WITH_RECEIPT &&
        receive->moved == receipted_bytes(receive->length))
        outbox_add_note(receive->link, (struct control){.kind = FRAME_TAKEN, .id = receive->peer_id}, false);
    if (receive->moved == receive->length)
        transfer_finish(receive);
}

void transfer_take_frame(const struct control *head, const void *body, size_t bytes)
{
    struct request *request = table_find(&request_table, head->id);

    if (request->stage == STAGE_CANCELLING && !--request->link->cancels)
        list_remove(&request->link->cancelling);
    switch (head->kind) {
    case FRAME_DATA:
        take_piece(request, body, bytes);
        break;
    case FRAME_ACCEPT:
        request->peer_id = head->receive_id;
        request->peer_address = head->address;
        request->length = head->length;
        choose_way(request);
        break;
    case FRAME_CANCELLED:
        progress.transfers--;
        request_finish_cancelled(request);
        break;
    default:
        if (request->sending && request->stage == STAGE_MOVING && request->link->route.connection)
            request->peer_address = WELCOME_LONG; /* the receipt has come before the tail has left */
        else
            transfer_finish(request);
    }
}

void transfer_cancel(struct request *send)
{
    send->stage = STAGE_CANCELLING;
    if (!send->link->cancels++)
        list_append(&cancelling, &send->link->cancelling);
    outbox_add_note(send->link, (struct control){.kind = FRAME_CANCEL, .id = send->id}, true);
}

void transfers_press_cancels(void)
{
    LIST_EACH (node, &cancelling)
        route_knock(&CONTAINER_OF(node, struct link, cancelling)->route);
}
