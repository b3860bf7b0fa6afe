#include "p2p/wire/outbox.h"

#include "base/memory.h"

struct queued_control {
    struct list node;
    struct control header;
    bool urgent;
};

static struct list busy_links = LIST_INIT(busy_links);

bool outbox_put_control(struct link *link, const struct control *header, struct buffer data, size_t bytes, bool urgent)
{
    size_t header_bytes = control_bytes(header->kind);
    struct frame frame = link_admits(link) ? route_reserve(&link->route, header_bytes, bytes) : (struct frame){0};

    if (!frame.header)
        return false;
    buffer_read(data, 0, frame.body, bytes);
    memcpy(frame.header, header, header_bytes);
    link_commit(link, frame, header_bytes, bytes, FLUSH_QUEUED);
    if (urgent)
        route_urge(&link->route);
    return true;
}

static bool flush_controls(struct link *link)
{
    LIST_EACH (node, &link->controls) {
        struct queued_control *queued = CONTAINER_OF(node, struct queued_control, node);

        if (!outbox_put_control(link, &queued->header, buffer_of_bytes(NULL, 0), 0, queued->urgent))
            return false;
        list_remove(node);
        free(queued);
    }
    return true;
}

static bool flush_sends(struct list *sends)
{
    while (!list_empty(sends))
        if (!request_of_node(sends->next)->advance(request_of_node(sends->next)))
            return false;
    return true;
}

/* True if all has left that must stay in order. */
static bool flush_in_order(struct link *link)
{
    bool all = flush_controls(link) && flush_sends(&link->backlog);

    if (link->route.can.coalesce)
        coalesce_push(link);
    return all;
}

void outbox_keep_busy(struct link *link)
{
    if (!outbox_in_order(link) || !link_admits(link))
        link->allowance = 0;
    if (list_empty(&link->busy))
        list_append(&busy_links, &link->busy);
    progress_note_deferred();
}

void outbox_add_control(struct link *link, struct control header, bool urgent)
{
    if (list_empty(&link->controls) && outbox_put_control(link, &header, buffer_of_bytes(NULL, 0), 0, urgent)) {
        if (link->route.can.coalesce)
            coalesce_push(link);
        return;
    }

    struct queued_control *queued =
        memory_copy(&(struct queued_control){.header = header, .urgent = urgent}, sizeof *queued);

    list_append(&link->controls, &queued->node);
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
    uint64_t before = progress.frames_sent + requests_finished;
    bool emptied = false;

    LIST_EACH (node, &busy_links) {
        struct link *link = CONTAINER_OF(node, struct link, busy);

        link->streamed = 0;
        if (flush_in_order(link) && flush_sends(&link->streams) && !route_is_stalled(&link->route)) {
            list_detach(node);
            emptied = true;
        }
    }
    return emptied || progress.frames_sent + requests_finished != before;
}

bool outbox_busy(void)
{
    return !list_empty(&busy_links);
}

bool outbox_await_room(void)
{
    bool room = false;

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
