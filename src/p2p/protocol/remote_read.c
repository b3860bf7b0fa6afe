#include "p2p/protocol/remote_read.h"

#include "p2p/protocol/rendezvous.h"
#include "transport/remote.h"

/* Links that have reads waiting. */
static struct list reading_links = LIST_INIT(reading_links);

void remote_read_offer(struct request *send)
{
    struct route *route = &send->link->route;

    if (route->can.remote_limit && buffer_is_direct(send->data))
        send->exposure = route_expose(route, buffer_start(send->data), buffer_bytes(send->data));
}

static size_t next_piece(const struct request *receive)
{
    return MIN(receive->length - receive->moved, receive->link->route.can.remote_limit);
}

static void wait_for_turn(struct request *receive)
{
    struct link *link = receive->link;

    if (list_empty(&link->reads))
        list_append(&reading_links, &link->reading);
    list_append(&link->reads, &receive->entry.order);
    progress_note_deferred();
}

/* A read counts as a frame, so that nobody takes a job for deadlocked while one is under way. */
static void piece_arrived(void *owner)
{
    struct request *receive = owner;

    progress.frames_received++;
    receive->moved += next_piece(receive);
    if (receive->moved < receive->length)
        wait_for_turn(receive);
    else
        rendezvous_finish_both(receive);
}

static enum remote_outcome read_piece(struct request *receive)
{
    struct remote_place place = {receive->peer_address + receive->moved, receive->peer_key};
    enum remote_outcome outcome =
        route_access(&receive->link->route, (struct remote_access){false, receive->plain_start + receive->moved, place,
                                                                   next_piece(receive), piece_arrived, receive});

    progress.frames_sent += outcome == REMOTE_BEGUN;
    return outcome;
}

bool remote_read_begin(struct request *receive, const struct control *rts)
{
    if (!rts->address || !receive->link->route.can.remote_limit || !receive->plain_room || receive->combining)
        return false;
    receive->stage = STAGE_READING;
    receive->peer_key = rts->key;
    if (!list_empty(&receive->link->reads) || read_piece(receive) != REMOTE_BEGUN)
        wait_for_turn(receive);
    return true;
}

static bool link_retry(struct link *link)
{
    bool any = false;

    while (!list_empty(&link->reads)) {
        struct request *receive = request_of_node(link->reads.next);
        enum remote_outcome outcome = read_piece(receive);

        if (outcome == REMOTE_FULL || outcome == REMOTE_CONNECTING)
            return any;
        list_remove(&receive->entry.order);
        any = true;
        if (outcome == REMOTE_REFUSED) {
            receive->moved = 0;
            receive->stage = STAGE_MOVING;
            rendezvous_copy_by_frames(receive);
        }
    }
    list_remove(&link->reading);
    return any;
}

bool remote_reads_retry(void)
{
    bool any = false;

    LIST_EACH (node, &reading_links)
        any |= link_retry(CONTAINER_OF(node, struct link, reading));
    return any;
}

bool remote_reads_wait(void)
{
    return !list_empty(&reading_links);
}
