#include "p2p/wire/outbox.h"

#include "base/memory.h"
#include "p2p/progress/progress.h"
#include "p2p/protocol/matcher.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/protocol/stream.h"

struct note {
    struct list node;
    struct control head;
    bool urgent;
};

static struct list busy_links = LIST_INIT(busy_links);

/* The frame's body is the first `bytes` of `data`. */
static bool put_control(struct link *link, const struct control *head, struct buffer data, size_t bytes, bool urgent)
{
    size_t head_bytes = control_bytes(head->kind);
    struct frame frame = link_admits(link) ? route_reserve(&link->route, head_bytes, bytes) : (struct frame){0};

    if (!frame.head)
        return false;
    payload_load(data, 0, frame.body, bytes);
    memcpy(frame.head, head, head_bytes);
    link_commit(link, frame, head_bytes, bytes, HASTE_QUEUED);
    if (urgent)
        route_urge(&link->route);
    return true;
}

static bool flush_notes(struct link *link)
{
    LIST_EACH (node, &link->notes) {
        struct note *note = CONTAINER_OF(node, struct note, node);

        if (!put_control(link, &note->head, buffer_of_bytes(NULL, 0), 0, note->urgent))
            return false;
        list_remove(node);
        free(note);
    }
    return true;
}

static bool put_envelope(struct link *link, struct request *send)
{
    if (fabric_matches(send->entry.envelope))
        return fabric_match_send(send);
    if (send->stage == STAGE_PUSHING || (!link->throttled && push_suits(send)))
        return push_send(send);

    size_t bytes = buffer_bytes(send->data);
    bool whole = bytes <= eager_limit() && !link->throttled;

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

    offer.withholds = send->mode == SEND_STANDARD && (bytes <= eager_limit() || push_is_possible(send));
    if (!put_control(link, &offer, send->data, whole ? bytes : 0, true))
        return false;
    stats.messages_sent++;
    tally_message(link->process, bytes);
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
    if (list_empty(&link->notes) && put_control(link, &head, buffer_of_bytes(NULL, 0), 0, urgent)) {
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

        if (flush_in_order(link) && streams_flush(link) && !link_stalled(link)) {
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
