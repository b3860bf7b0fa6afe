#include "p2p/outbox.h"

#include "base/copy.h"
#include "base/memory.h"
#include "p2p/progress.h"
#include "p2p/transfer.h"

enum {
    PIECE_LEAST = 16 << 10,
    PAGE = 4 << 10,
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
    uint8_t packed[PAGE];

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

static bool put_control(struct link *link, const struct control *head, const struct request *send, size_t bytes,
                        bool urgent)
{
    size_t head_bytes = control_bytes(head->kind);
    struct frame frame = route_reserve(&link->route, head_bytes, bytes);

    if (!frame.head)
        return false;
    if (head->kind == FRAME_DATA && bytes >= PAGE && route_is_remote(&link->route, bytes))
        load_for_remote_core(send->data, send->moved, frame.body, bytes);
    else if (head->kind == FRAME_DATA && send->data.type->dense)
        copy_between_cores(frame.body, buffer_start(send->data) + send->moved, bytes);
    else if (bytes)
        payload_load(send->data, send->moved, frame.body, bytes);
    memcpy(frame.head, head, head_bytes);
    link_commit(link, frame, head_bytes, bytes);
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
        if (!outbox_put_eager(link, send->entry.envelope, send->data, bytes))
            return false;
        if (envelope_is_collective(send->entry.envelope))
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
static size_t piece_bytes(size_t length)
{
    return MIN(MAX(round_up(length / 4, PAGE), PIECE_LEAST), FRAME_BODY_LIMIT);
}

static bool flush_streams(struct link *link)
{
    for (size_t sent = 0; !list_empty(&link->streams);) {
        struct request *send = request_of_node(link->streams.next);
        struct control head = {.kind = FRAME_DATA, .id = send->peer_id};
        size_t bytes = MIN(send->length - send->moved, piece_bytes(send->length));

        if (sent >= BYTES_IN_A_TURN ||
            !put_control(link, &head, send, bytes, envelope_is_collective(send->entry.envelope)))
            return false;
        sent += bytes;
        send->moved += bytes;
        if (send->moved == send->length) {
            list_remove(&send->entry.order);
            transfer_finish(send);
        }
    }
    return true;
}

static void keep_busy(struct link *link)
{
    if (!outbox_in_order(link))
        link->allowance = 0;
    if (list_empty(&link->busy))
        list_append(&busy_links, &link->busy);
    progress_note_chore();
}

void outbox_add_note(struct link *link, struct control head, bool urgent)
{
    if (list_empty(&link->notes) && put_control(link, &head, NULL, 0, urgent))
        return;

    struct note *note = memory_copy(&(struct note){.head = head, .urgent = urgent}, sizeof *note);

    list_append(&link->notes, &note->node);
    keep_busy(link);
}

void outbox_add_send(struct request *send)
{
    struct link *link = send->link;

    send->stage = STAGE_QUEUED;
    send->moved = 0;
    list_append(&link->backlog, &send->entry.order);
    if (!flush_notes(link) || !flush_backlog(link))
        keep_busy(link);
}

void outbox_add_stream(struct request *send)
{
    list_append(&send->link->streams, &send->entry.order);
    keep_busy(send->link);
}

bool outbox_flush(void)
{
    uint64_t before = stats.packets_sent;

    LIST_EACH (node, &busy_links) {
        struct link *link = CONTAINER_OF(node, struct link, busy);

        if (flush_notes(link) && flush_backlog(link) && flush_streams(link))
            list_detach(node);
    }
    return stats.packets_sent != before;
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
