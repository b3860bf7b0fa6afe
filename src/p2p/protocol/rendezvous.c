#include "p2p/protocol/rendezvous.h"

#include "base/clock.h"
#include "boot/boot.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/remote_read.h"
#include "p2p/protocol/select.h"
#include "p2p/protocol/stream.h"
#include "p2p/wire/outbox.h"
#include "transport/remote.h"

enum {
    /* How long a peer has to turn up. */
    PATIENCE = 10 * MICROSECOND,
    /* Below this the system call costs more than frames do. */
    SINGLE_COPY_LEAST = 4 << 10,
    /* Below this a copy takes less time than a FIN takes to cross a network. */
    FIN_LEAST = 256 << 10,
};

static struct list undecided = LIST_INIT(undecided), cancelling = LIST_INIT(cancelling);

static uint64_t address_for_single_copy(const struct request *request, size_t bytes)
{
    bool suits = request->link->route.can.reach_memory && settings.single_copy == SETTING_ON &&
                 buffer_is_direct(request->data) && !request->combining && bytes >= SINGLE_COPY_LEAST;

    return suits ? (uintptr_t)buffer_start(request->data) : 0;
}

bool rendezvous_send(struct request *send)
{
    size_t bytes = buffer_bytes(send->data);
    /* A short synchronous message needs only the answer, so its RTS holds the data. */
    bool holds_data = bytes <= eager_limit() && !send->link->throttled;

    /* An RTS that found no room has its exposure already. */
    if (bytes > eager_limit() && !send->exposure.registration)
        remote_read_offer(send);

    struct control rts = {.kind = FRAME_RTS,
                          .id = send->id,
                          .length = bytes,
                          .address = send->exposure.registration ? send->exposure.place.address
                                                                 : address_for_single_copy(send, bytes),
                          .key = send->exposure.place.key,
                          .envelope = send->entry.envelope,
                          .motive = send->mode == SEND_LOSS     ? MOTIVE_LOSS
                                    : send_could_go_ahead(send) ? MOTIVE_WITHHELD
                                                                : MOTIVE_PLAIN};

    if (!outbox_put_control(send->link, &rts, send->data, holds_data ? bytes : 0, true))
        return false;
    link_count_message(send->link, bytes);
    list_remove(&send->entry.order);
    send->stage = STAGE_AWAITING_CTS;
    progress.transfers++;
    return true;
}

void rendezvous_finish(struct request *request)
{
    progress.transfers--;
    if (request->sending)
        request->status = STATUS_EMPTY;
    request_finish(request);
}

/* Tells the peer that its side is over too. That is worth interrupting it for only if a collective waits behind. */
void rendezvous_finish_both(struct request *request)
{
    struct control header = {.kind = request->sending ? FRAME_WRITE_FIN : FRAME_FIN, .id = request->peer_id};

    outbox_add_control(request->link, header, envelope_is_urgent(request->entry.envelope));
    rendezvous_finish(request);
}

static enum delivery delivery(const struct request *receive)
{
    if (!receive->link->route.can.send_in_place || !receive->plain_room)
        return DELIVERY_SHORT;
    return receive->length >= FIN_LEAST ? DELIVERY_WITH_FIN : DELIVERY_LONG;
}

void rendezvous_copy_by_frames(struct request *request)
{
    if (request->sending) {
        request->advance = stream_send;
        outbox_add_stream(request);
        return;
    }
    request->delivery = delivery(request);

    struct control cts = {.kind = FRAME_CTS,
                          .id = request->peer_id,
                          .length = request->length,
                          .address = address_for_single_copy(request, request->length),
                          .receive_id = request->id,
                          .delivery = request->delivery,
                          .is_away = progress.on_progress_thread && !progress.offloaded};

    outbox_add_control(request->link, cts, true);
}

static void copy_singly(struct request *request)
{
    struct route *route = &request->link->route;
    char *start = buffer_start(request->data);

    if (request->sending ? route_write(route, request->peer_address, start, request->length)
                         : route_read(route, start, request->peer_address, request->length)) {
        stats.single_copies++;
        rendezvous_finish_both(request);
    } else {
        rendezvous_copy_by_frames(request);
    }
}

static void choose_copy(struct request *request)
{
    struct route *route = &request->link->route;

    request->stage = STAGE_MOVING;
    if (!request->peer_address || !address_for_single_copy(request, request->length) || !route_may_copy(route) ||
        route_attended(route)) {
        rendezvous_copy_by_frames(request);
        return;
    }
    request->undecided_since = clock_now();
    list_append(&undecided, &request->entry.order);
    progress_note_deferred();
}

bool rendezvous_decide(void)
{
    if (list_empty(&undecided))
        return false;

    int64_t now = clock_now();
    bool decided = false;

    LIST_EACH (node, &undecided) {
        struct request *request = request_of_node(node);
        bool attended = route_attended(&request->link->route);

        if (!attended && !progress.on_progress_thread && now - request->undecided_since < PATIENCE)
            continue;
        list_remove(node);
        (attended ? rendezvous_copy_by_frames : copy_singly)(request);
        decided = true;
    }
    return decided;
}

bool rendezvous_undecided(void)
{
    return !list_empty(&undecided);
}

void rendezvous_receive(struct request *receive, struct link *link, const struct control *rts)
{
    receive->link = link;
    receive->peer_id = rts->id;
    receive->peer_address = rts->address;
    receive->length = receive->status.bytes;
    receive->moved = 0;
    receive->stage = STAGE_MOVING;
    progress.transfers++;
    if (link->process == job.rank && !receive->combining) {
        const struct request *send = table_find(&request_table, rts->id);

        buffer_copy(receive->data, send->data, receive->length);
        rendezvous_finish_both(receive);
    } else if (!receive->length) {
        rendezvous_finish_both(receive);
    } else if (!remote_read_begin(receive, rts)) {
        choose_copy(receive);
    }
}

static void take_piece(struct request *receive, struct body body)
{
    receive_store(receive, receive->moved, body);
    receive->moved += body.bytes;
    if (receive->delivery == DELIVERY_WITH_FIN && receive->moved == bytes_under_fin(receive))
        outbox_add_control(receive->link, (struct control){.kind = FRAME_FIN, .id = receive->peer_id}, false);
    if (receive->moved == receive->length)
        rendezvous_finish(receive);
}

void rendezvous_take_frame(const struct control *header, struct body body)
{
    struct request *request = table_find(&request_table, header->id);

    if (request->stage == STAGE_CANCELLING && !--request->link->cancels)
        list_remove(&request->link->cancelling);
    if (request->sending)
        exposure_end(&request->exposure);
    switch (header->kind) {
    case FRAME_DATA:
        take_piece(request, body);
        break;
    case FRAME_CTS:
        request->peer_id = header->receive_id;
        request->peer_address = header->address;
        request->delivery = header->delivery;
        request->length = header->length;
        pipelined_note_cts(request, header->is_away);
        choose_copy(request);
        break;
    case FRAME_CANCELLED:
        progress.transfers--;
        request_finish_cancelled(request);
        break;
    default:
        if (request->sending && request->stage == STAGE_MOVING && request->delivery == DELIVERY_WITH_FIN)
            request->delivery = DELIVERY_LONG; /* the FIN has come before the tail has left */
        else
            rendezvous_finish(request);
    }
}

void rendezvous_cancel(struct request *send)
{
    send->stage = STAGE_CANCELLING;
    if (!send->link->cancels++)
        list_append(&cancelling, &send->link->cancelling);
    outbox_add_control(send->link, (struct control){.kind = FRAME_CANCEL, .id = send->id}, true);
}

void rendezvous_press_cancels(void)
{
    LIST_EACH (node, &cancelling)
        route_wake(&CONTAINER_OF(node, struct link, cancelling)->route);
}
