#include "p2p/outbox.h"

#include "base/copy.h"
#include "base/memory.h"
#include "p2p/progress.h"
#include "p2p/transfer.h"

enum {
    PIECE_LEAST = 16 << 10,
    /* After this much a stream lets other links, and arrivals, have their turn. */
    BYTES_IN_A_TURN = 512 << 10,
};

struct note {
    struct list node;
    struct control head;
    bool urgent;
};

static struct list busy_links = LIST_INIT(busy_links);

static void load_for_remote_core(struct buffer data, size_t offset, uint8_t *body, size_t bytes)
{
    uint8_t packed[PAGE_BYTES];

    if (data.type->dense) {
        copy_past_caches(body, buffer_start(data) + offset, bytes);
    } else {
        for (size_t at = 0; at < bytes; at += sizeof packed) {
            buffer_pack(data, offset + at, packed, MIN(bytes - at, sizeof packed));
            copy_past_caches(body + at, packed, MIN(bytes - at, sizeof packed));
        }
    }
    copy_past_caches_end();
}

/* A network takes dense data from where it lies. */
static bool lends(const struct request *send)
{
    return send->link->route.connection && send->data.type->dense;
}

/* Reserves a frame for the next piece of a stream, and fills in its body. */
static struct frame fill_piece(struct link *link, const struct request *send, size_t head_bytes, size_t bytes)
{
    const char *from = address_add(buffer_start(send->data), (int64_t)send->moved);

    if (lends(send))
        return (struct frame){.head = connection_lend(link->route.connection, head_bytes, from, bytes)};

    struct frame frame = route_reserve(&link->route, head_bytes, bytes);

    if (!frame.head)
        return frame;
    if (!link->route.connection && bytes >= PAGE_BYTES && route_is_remote(&link->route, bytes))
        load_for_remote_core(send->data, send->moved, frame.body, bytes);
    else if (send->data.type->dense)
        copy_piece(frame.body, from, bytes, send->length);
    else
        buffer_pack(send->data, send->moved, frame.body, bytes);
    return frame;
}

static bool put_control(struct link *link, const struct control *head, const struct request *send, size_t bytes,
                        bool urgent)
{
    size_t head_bytes = control_bytes(head->kind);
    struct frame frame = {0};

    if (link_admits(link))
        frame = head->kind == FRAME_DATA ? fill_piece(link, send, head_bytes, bytes)
                                         : route_reserve(&link->route, head_bytes, bytes);
    if (!frame.head)
        return false;
    if (head->kind == FRAME_OFFER)
        payload_load(send->data, 0, frame.body, bytes);
    memcpy(frame.head, head, head_bytes);
    link_commit(link, frame, head_bytes, bytes, head->kind == FRAME_DATA ? HASTE_NOW : HASTE_QUEUED);
    if (urgent)
        route_urge(&link->route);
    return true;
}

static bool flush_notes(struct link *link)
{
    LIST_EACH (node, &link->notes) {
        struct note *note = CONTAINER_OF(node, struct note, node);

        if (!put_control(link, &note->head, NULL, 0, note->urgent))
            return false;
        list_remove(node);
        free(note);
    }
    return true;
}

static bool put_envelope(struct link *link, struct request *send)
{
    size_t bytes = buffer_bytes(send->data);
    bool whole = bytes <= (size_t)settings.eager_limit && !link->throttled;

    if (whole && send->mode == SEND_STANDARD) {
        if (!link_admits(link) || !outbox_put_eager(link, send->entry.envelope, send->data, bytes, HASTE_QUEUED))
            return false;
        if (envelope_is_urgent(send->entry.envelope))
            route_urge(&link->route);
        list_remove(&send->entry.order);
        request_finish_empty(send);
        return true;
    }

    struct control offer = transfer_offer(send);

    if (!put_control(link, &offer, send, whole ? bytes : 0, true))
        return false;
    stats.messages_sent++;
    list_remove(&send->entry.order);
    send->stage = STAGE_OFFERED;
    progress.transfers++;
    return true;
}

static bool flush_backlog(struct link *link)
{
    while (!list_empty(&link->backlog))
        if (!put_envelope(link, request_of_node(link->backlog.next)))
            return false;
    return true;
}

/* The receiver copies one piece out while the sender copies the next one in, but each piece has its cost. */
static size_t piece_bytes(const struct request *send)
{
    if (send->link->route.connection)
        return lends(send) && send->peer_address ? FRAME_LENT_LIMIT : FRAME_BODY_LIMIT;
    return MIN(MAX(round_up(send->length / 4, PAGE_BYTES), PIECE_LEAST), FRAME_BODY_LIMIT);
}

static bool link_stalled(const struct link *link)
{
    return link->route.connection && connection_stalled(link->route.connection);
}

static bool flush_streams(struct link *link)
{
    for (size_t sent = 0; !list_empty(&link->streams);) {
        struct request *send = request_of_node(link->streams.next);
        struct control head = {.kind = FRAME_DATA, .id = send->peer_id};
        size_t bytes = MIN(send->length - send->moved, piece_bytes(send));

        /* A stalled connection may still have the last piece on loan. */
        if (link_stalled(link))
            return false;
        if (!bytes) {
            list_remove(&send->entry.order);
            transfer_finish(send);
        } else if (sent >= BYTES_IN_A_TURN ||
                   !put_control(link, &head, send, bytes, envelope_is_urgent(send->entry.envelope))) {
            return false;
        }
        sent += bytes;
        send->moved += bytes;
    }
    return true;
}

/* True if all has left that must stay in order. */
static bool flush_in_order(struct link *link)
{
    bool all = flush_notes(link) && flush_backlog(link);

    if (link->route.connection)
        coalesce_push(link);
    return all;
}

void outbox_keep_busy(struct link *link)
{
    if (!outbox_in_order(link) || !link_admits(link))
        link->allowance = 0;
    if (list_empty(&link->busy))
        list_append(&busy_links, &link->busy);
    progress_note_chore();
}

void outbox_add_note(struct link *link, struct control head, bool urgent)
{
    if (list_empty(&link->notes) && put_control(link, &head, NULL, 0, urgent)) {
        if (link->route.connection)
            coalesce_push(link);
        return;
    }

    struct note *note = memory_copy(&(struct note){.head = head, .urgent = urgent}, sizeof *note);

    list_append(&link->notes, &note->node);
    outbox_keep_busy(link);
}

void outbox_add_send(struct request *send)
{
    struct link *link = send->link;

    send->stage = STAGE_QUEUED;
    send->moved = 0;
    list_append(&link->backlog, &send->entry.order);
    if (!flush_in_order(link))
        outbox_keep_busy(link);
}

void outbox_add_stream(struct request *send)
{
    list_append(&send->link->streams, &send->entry.order);
    outbox_keep_busy(send->link);
}

bool outbox_flush(void)
{
    uint64_t before = stats.header_bytes_sent + requests_finished;
    bool emptied = false;

    LIST_EACH (node, &busy_links) {
        struct link *link = CONTAINER_OF(node, struct link, busy);

        if (flush_in_order(link) && flush_streams(link) && !link_stalled(link)) {
            list_detach(node);
            emptied = true;
        }
    }
    return emptied || stats.header_bytes_sent + requests_finished != before;
}

bool outbox_busy(void)
{
    return !list_empty(&busy_links);
}

bool outbox_await_room(void)
{
    bool room = false;

    presence_set_blocked(outbox_busy());
    LIST_EACH (node, &busy_links)
        room |= route_await_room(&CONTAINER_OF(node, struct link, busy)->route);
    return room;
}

bool outbox_settled(void)
{
    LIST_EACH (node, &busy_links)
        if (!route_closed(&CONTAINER_OF(node, struct link, busy)->route))
            return false;
    return true;
}

void outbox_clear(void)
{
    LIST_EACH (busy, &busy_links)
        LIST_EACH (node, &CONTAINER_OF(busy, struct link, busy)->notes)
            free(CONTAINER_OF(node, struct note, node));
    list_init(&busy_links);
}
