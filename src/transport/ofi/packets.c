/* A connection's stream, cut into tagged messages. Short ones are injected. A lent body is a message of its own, which
 * is received in place, so that a provider with RDMA moves it with no copy. Providers may complete out of order, and a
 * stream may change rails, so packets are numbered. They also take in whatever arrives, and keep it without bound, so a
 * sender stays within a window, which the receiver moves on by credits. */
#include "transport/ofi/packets.h"

#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

enum {
    WINDOW = 256,
    CREDIT = WINDOW / 4,
    IN_FLIGHT_LIMIT = 8,
    /* How long a process that is leaving repeats its last packets to a peer that may have exited. */
    LINGER = 200 * MILLISECOND,
};

_Static_assert((int)WINDOW < SERIALS, "a packet that overtakes others is not taken for an earlier one");

struct packet {
    struct posting posting;
    struct fabric_peer *peer;
    bool is_farewell;
    uint8_t bytes[];
};

static struct list waiting = LIST_INIT(waiting), in_flight = LIST_INIT(in_flight);

struct fabric_peer *fabric_peer_to(int process)
{
    struct fabric_peer *peer = fabric_peer_of(connection_to(process));

    if (UNLIKELY(!peer->early.next)) {
        peer->address = FABRIC_ANYONE;
        list_init(&peer->early);
        list_init(&peer->waiting);
    }
    return peer;
}

static struct packet *packet_new(struct fabric_peer *peer, struct fabric_op op, const void *bytes, size_t count)
{
    struct packet *packet = memory_resize(NULL, 1, sizeof *packet + count);

    *packet = (struct packet){.posting.op = op, .peer = peer, .is_farewell = peer->connection.decoder.ended};
    if (count)
        packet->posting.op.buffer = memcpy(packet->bytes, bytes, count);
    return packet;
}

static struct packet *packet_of(struct fabric_op *op)
{
    return CONTAINER_OF(op, struct packet, posting.op);
}

static void take_failure(struct fabric_peer *peer, const char *cause)
{
    if (!connection_may_break(&peer->connection))
        fabric_peer_fail(&peer->connection, cause);
    peer->connection.decoder.ended = peer->farewell_delivered = true;
}

static void packet_sent(struct fabric_op *op, const struct fabric_result *result)
{
    struct packet *packet = packet_of(op);
    struct fabric_peer *peer = packet->peer;

    list_remove(&packet->posting.node);
    peer->in_flight--;
    peer->farewell_delivered |= packet->is_farewell;
    if (result->outcome != FABRIC_DONE)
        take_failure(peer, result->cause);
    if (op->bytes && op->buffer != packet->bytes) {
        peer->sending_body = peer->body_announced = false;
        connection_advance(&peer->connection, op->bytes);
    }
    free(packet);
}

static bool post(struct fabric_peer *peer, struct fabric_op *op)
{
    const char *cause = fabric.provider->post(op);

    fabric_note_traffic();
    /* A connection that cannot be begun loses nothing. upgrade.c gives it up in time. */
    if (UNLIKELY(cause && cause != FABRIC_BUSY) && !(op->rail == RAIL_CONNECTED && peer->upgrade == UPGRADE_AGREED))
        take_failure(peer, cause);
    return !cause;
}

/* With no `copied`, the bytes are sent from where they lie. */
static bool send_tracked(struct fabric_peer *peer, enum rail rail, uint64_t tag, const void *bytes, size_t count,
                         bool copied)
{
    struct fabric_op op = {.verb = FABRIC_SEND,
                           .rail = rail,
                           .peer = address_on(peer, rail),
                           .tag = tag,
                           .buffer = (void *)bytes,
                           .bytes = count,
                           .done = packet_sent};

    if (peer->in_flight >= IN_FLIGHT_LIMIT)
        return false;

    struct packet *packet = packet_new(peer, op, bytes, copied ? count : 0);

    if (!post(peer, &packet->posting.op)) {
        free(packet);
        return false;
    }
    list_append(&in_flight, &packet->posting.node);
    peer->in_flight++;
    return true;
}

bool packet_send(struct fabric_peer *peer, enum rail rail, uint64_t tag, const void *bytes, size_t count, bool tracked)
{
    if (tracked || count > fabric.rails[rail].inject_limit)
        return send_tracked(peer, rail, tag, bytes, count, true);
    return post(peer, &(struct fabric_op){.verb = FABRIC_INJECT,
                                          .rail = rail,
                                          .peer = address_on(peer, rail),
                                          .tag = tag,
                                          .buffer = (void *)bytes,
                                          .bytes = count});
}

/* False if it must wait. */
static bool send_next(struct fabric_peer *peer)
{
    struct connection *connection = &peer->connection;
    struct iovec lent = connection->lent;
    size_t own = connection->end - connection->start, count = MIN(own ? own : lent.iov_len, packet_limit(peer->rail));

    if (peer->body_announced) {
        peer->sending_body =
            peer->sending_body || send_tracked(peer, peer->body_rail, packet_tag(PACKET_BODY, 0, peer->alias),
                                               lent.iov_base, lent.iov_len, false);
        return false;
    }
    /* A peer that has taken leave gives no credit. */
    if (peer->unpaid >= WINDOW && !connection->decoder.ended)
        return false;

    bool announces = count == own && lent.iov_len > packet_limit(peer->rail) &&
                     lent.iov_len <= fabric.rails[peer->rail].message_limit;
    uint64_t tag = packet_tag(announces ? PACKET_STREAM_BEFORE_BODY : PACKET_STREAM, peer->next_out, peer->alias);

    if (!packet_send(peer, peer->rail, tag, own ? connection->bytes + connection->start : lent.iov_base, count,
                     connection_may_break(connection)))
        return false;
    peer->next_out++;
    peer->unpaid++;
    peer->body_announced = announces;
    peer->body_rail = peer->rail;
    peer->written = true;
    if (peer->rail != fabric_last_rail())
        upgrade_note_traffic(peer, count);
    connection_advance(connection, count);
    return true;
}

/* False if the provider is busy. A peer that may vanish needs only enough to say that it is back. */
static bool give_credit(struct fabric_peer *peer)
{
    for (; peer->owed >= (peer->connection.decoder.ended ? WINDOW : CREDIT); peer->owed -= CREDIT)
        if (!packet_send(peer, peer->rail, packet_tag(PACKET_CREDIT, 0, peer->alias), NULL, 0,
                         connection_may_break(&peer->connection)))
            return false;
    return true;
}

/* When both have taken leave, the peer needs one more packet to know it, and may end before it acknowledges that. */
static bool has_lingered(struct fabric_peer *peer)
{
    if (!peer->connection.taking_leave || !peer->connection.decoder.ended) {
        peer->linger_until = 0;
        return false;
    }
    if (!peer->linger_until)
        peer->linger_until = clock_now() + LINGER;
    return (peer->farewell_delivered && !peer->in_flight) || clock_now() > peer->linger_until;
}

void packets_push(struct connection *connection)
{
    struct fabric_peer *peer = fabric_peer_to(connection->process);

    if (UNLIKELY(connection->gone)) {
        connection->stalled = peer->sending_body;
        if (!connection->stalled) {
            connection_drop(connection);
            list_detach(&peer->waiting);
        }
        return;
    }

    bool clear = fabric_peer_ready(peer);

    if (UNLIKELY(peer->owes_answer || peer->owes_question))
        clear &= greetings_flush(peer);
    clear = clear && give_credit(peer);
    while (clear && connection_unsent(connection))
        clear = send_next(peer);
    if (UNLIKELY(connection->taking_leave))
        clear = has_lingered(peer) || (clear && !peer->in_flight);
    connection->stalled = !clear;
    /* The stream goes on while a connection is being made beside it. */
    if (UNLIKELY(peer->steps_owed))
        clear &= upgrade_flush(peer);
    if (clear)
        list_detach(&peer->waiting);
    else if (list_empty(&peer->waiting))
        list_append(&waiting, &peer->waiting);
}

bool packets_retry(void)
{
    bool any = false;

    LIST_EACH (node, &waiting) {
        struct connection *connection = &CONTAINER_OF(node, struct fabric_peer, waiting)->connection;
        size_t before = connection_unsent(connection);

        packets_push(connection);
        any |= list_empty(node) || connection_unsent(connection) != before;
    }
    return any;
}

bool packets_waiting(void)
{
    return !list_empty(&waiting);
}

static bool decode(struct fabric_peer *peer, size_t count)
{
    bool goes_on = connection_take(&peer->connection, count);

    peer->farewell_delivered &= peer->connection.decoder.ended;
    return goes_on;
}

static void take_early(struct fabric_peer *peer);

static void body_arrived(struct fabric_op *op, const struct fabric_result *result)
{
    struct fabric_peer *peer = packet_of(op)->peer;

    free(packet_of(op));
    if (result->outcome != FABRIC_DONE)
        fabric_peer_fail(&peer->connection, result->cause);
    peer->receiving_body = false;
    if (!peer->connection.gone && decode(peer, result->bytes))
        take_early(peer);
}

static void take_in_turn(struct fabric_peer *peer, enum rail rail, uint64_t tag, const uint8_t *bytes, size_t count)
{
    struct iovec room[2];

    peer->next_in++;
    while (count) {
        decoder_room(&peer->connection.decoder, room);

        size_t part = MIN(count, room->iov_len);

        memcpy(room->iov_base, bytes, part);
        if (!decode(peer, part))
            return;
        bytes += part;
        count -= part;
    }
    if (UNLIKELY(++peer->owed >= CREDIT))
        packets_push(&peer->connection);
    if (LIKELY((tag >> KIND_SHIFT) % KINDS != PACKET_STREAM_BEFORE_BODY))
        return;
    if (!peer->connection.decoder.place) {
        fabric_peer_fail(&peer->connection, SENSELESS_FRAME);
        return;
    }
    decoder_room(&peer->connection.decoder, room);
    peer->receiving_body = true;

    struct fabric_op op = {.verb = FABRIC_RECEIVE,
                           .rail = rail,
                           .peer = FABRIC_ANYONE,
                           .tag = packet_tag(PACKET_BODY, 0, alias_of(peer->connection.process)),
                           .buffer = room->iov_base,
                           .bytes = room->iov_len,
                           .done = body_arrived};

    fabric_receive(&packet_new(peer, op, NULL, 0)->posting);
}

static bool is_next(const struct fabric_peer *peer, uint64_t tag)
{
    return !peer->receiving_body && !peer->connection.gone &&
           (tag >> SERIAL_SHIFT) % SERIALS == peer->next_in % SERIALS;
}

static void take_early(struct fabric_peer *peer)
{
    for (struct list *node = peer->early.next; node != &peer->early;) {
        struct packet *packet = CONTAINER_OF(node, struct packet, posting.node);

        node = node->next; /* NOLINT(clang-analyzer-unix.Malloc): a packet leaves the list before it is freed */
        if (!is_next(peer, packet->posting.op.tag))
            continue;
        list_remove(&packet->posting.node);
        take_in_turn(peer, packet->posting.op.rail, packet->posting.op.tag, packet->bytes, packet->posting.op.bytes);
        free(packet);
        node = peer->early.next;
    }
}

void packets_take(enum rail rail, uint64_t tag, const void *bytes, size_t count)
{
    enum packet_kind kind = (tag >> KIND_SHIFT) % KINDS;

    if (UNLIKELY(kind == PACKET_QUESTION || kind == PACKET_ANSWER)) {
        greeting_take(kind, bytes, count);
        return;
    }

    struct fabric_peer *peer = peer_with_alias((uint32_t)(tag >> ALIAS_SHIFT));

    if (UNLIKELY(!peer))
        return;
    if (UNLIKELY(kind == PACKET_UPGRADE)) {
        upgrade_take(peer, bytes, count);
    } else if (UNLIKELY(kind == PACKET_CREDIT)) {
        peer->unpaid -= CREDIT;
    } else if (LIKELY(is_next(peer, tag))) {
        take_in_turn(peer, rail, tag, bytes, count);
        take_early(peer);
    } else if (!peer->connection.gone) {
        list_append(&peer->early,
                    &packet_new(peer, (struct fabric_op){.rail = rail, .tag = tag, .bytes = count}, bytes, count)
                         ->posting.node);
    }
}
