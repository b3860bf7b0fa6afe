/* Sends that the fabric matches. */
#include "p2p/protocol/send.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "p2p/fabric/tagged_op.h"

static size_t sends;
static int64_t refused_since;

static void send_settle(struct tagged_op *tagged)
{
    struct request *send = tagged->request;

    if (tagged->travelling || !list_empty(&tagged->unmatched))
        return;
    tagged_op_free(tagged);
    progress.transfers--;
    if (send)
        request_finish_empty(send);
}

static void sent(struct fabric_op *op, const struct fabric_result *result)
{
    struct tagged_op *tagged = tagged_op_of(op);

    if (result->outcome != FABRIC_DONE)
        fabric_peer_fail(connection_to(tagged->link->process), result->cause);
    sends--;
    refused_since = 0;
    tagged->travelling = false;
    send_settle(tagged);
}

static void stop_awaiting_ticket(struct tagged_op *tagged)
{
    list_detach(&tagged->unmatched);
    send_settle(tagged);
}

void tickets_forgo(void)
{
    for (int process = 0; process < process_table.count; process++)
        if (process_table.links[process])
            LIST_EACH (node, &process_table.links[process]->unmatched)
                stop_awaiting_ticket(CONTAINER_OF(node, struct tagged_op, unmatched));
}

void fabric_match_take_ticket(struct link *link, const struct control *header)
{
    LIST_EACH (node, &link->unmatched) {
        struct tagged_op *tagged = CONTAINER_OF(node, struct tagged_op, unmatched);

        if (tagged->posting.op.data % TICKETS == header->id &&
            envelope_equal(tagged->request->entry.envelope, header->envelope)) {
            stop_awaiting_ticket(tagged);
            return;
        }
    }
}

/* Sends that wait for their receives can fill the provider, and those receives may wait for this send. */
static bool has_room_to_send(void)
{
    if (sends + MIN(PLACES_RESERVED, fabric.facts.send_limit / 2) < fabric.facts.send_limit)
        return true;
    if (!refused_since)
        refused_since = clock_now();
    if (clock_now() - refused_since > settings.link_timeout * SECOND)
        error_fatal("%zu sends wait for their receives, which is the limit of %s, and none has ended for %d seconds. "
                    "Post the receives sooner, or set GODWIT_MATCHING=library.",
                    sends, fabric.facts.name, (int)settings.link_timeout);
    return false;
}

static bool post_send(struct fabric_peer *peer, struct fabric_op *op)
{
    const char *cause = fabric.provider->post(op);

    if (cause && cause != FABRIC_BUSY)
        fabric_peer_fail(&peer->connection, cause);
    fabric_note_traffic();
    peer->written = true;
    return !cause;
}

/* A short standard send is complete once it is copied, as under library matching. */
static bool post_tagged_op(struct fabric_peer *peer, struct request *send, struct fabric_op op)
{
    bool is_short = send->mode == SEND_STANDARD && op.bytes <= eager_limit();
    struct tagged_op *tagged = NEW(struct tagged_op);

    if (is_short || !buffer_is_direct(send->data)) {
        op.buffer = tagged->packed = memory_resize(NULL, 1, MAX(op.bytes, 1));
        buffer_read(send->data, 0, op.buffer, op.bytes);
    }
    op.verb = FABRIC_SEND;
    op.done = sent;
    tagged->posting.op = op;
    tagged->link = send->link;
    tagged->travelling = true;
    list_init(&tagged->unmatched);
    if (!post_send(peer, &tagged->posting.op)) {
        tagged_op_free(tagged);
        return false;
    }
    if (send->mode == SEND_SYNCHRONOUS && !fabric_draining)
        list_append(&send->link->unmatched, &tagged->unmatched);
    tagged->request = is_short ? NULL : send;
    send->stage = is_short ? STAGE_QUEUED : STAGE_IN_FABRIC;
    progress.transfers++;
    sends++;
    return true;
}

/* Puts a send of the library's own in the backlog, in place of this one. */
static bool post_empty(struct fabric_peer *peer, struct request *send, struct fabric_op op)
{
    static uint64_t latest;

    if (fabric.facts.data_bits <= NUMBER_SHIFT)
        error_fatal("a message of %zu bytes is beyond the %zu of %s. Set GODWIT_MATCHING=library.", op.bytes,
                    fabric.facts.message_limit, fabric.facts.name);
    op.data |= (latest++ % INT32_MAX + 1) << NUMBER_SHIFT;
    op.bytes = 0;
    if (!post_send(peer, &op))
        return false;

    struct address to = {send->link->process, envelope_beside(send->entry.envelope, op.data)};
    struct request *beside = carry_beside(send_new(send->team, to, send->data, send->mode), send, ANY);

    beside->moved = 0;
    list_append(&send->entry.order, &beside->entry.order);
    send->stage = STAGE_IN_FABRIC;
    return true;
}

static bool post_whole(struct fabric_peer *peer, struct request *send, struct fabric_op op)
{
    static uint32_t latest;

    if (send->mode == SEND_SYNCHRONOUS)
        op.data |= latest++ % (TICKETS - 1) + 1;
    if (send->mode == SEND_SYNCHRONOUS || !buffer_is_direct(send->data) || op.bytes > fabric.facts.inject_limit
            ? !post_tagged_op(peer, send, op)
            : !post_send(peer, &op))
        return false;
    link_count_message(send->link, op.bytes);
    stats.payload_bytes_sent += op.bytes;
    stats.internode_messages_sent += send->link->on_other_node;
    return true;
}

bool fabric_match_send(struct request *send)
{
    struct fabric_peer *peer = fabric_peer_to(send->link->process);

    /* A provider can match by source only once the receiver knows the address. */
    if (!fabric_peer_ready(peer) || !has_room_to_send())
        return false;

    struct fabric_op op = {.verb = FABRIC_INJECT,
                           .peer = peer->address,
                           .tag = fabric_tag(send->entry.envelope),
                           .data = (uint32_t)send->entry.envelope.source << TICKET_BITS,
                           .has_data = true,
                           .buffer = buffer_start(send->data),
                           .bytes = buffer_bytes(send->data)};

    if (!(op.bytes > fabric.facts.message_limit ? post_empty : post_whole)(peer, send, op))
        return false;
    stats.packets_sent++;
    stats.header_bytes_sent += sizeof op.tag + sizeof op.data;
    list_remove(&send->entry.order);
    if (send->stage == STAGE_QUEUED)
        request_finish_empty(send);
    return true;
}
