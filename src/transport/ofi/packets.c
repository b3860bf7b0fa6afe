/* A connection's stream, cut into tagged messages. Short ones are injected. A lent body is a message of its own, which
 * is received in place, so that a provider with RDMA moves it with no copy. Providers match in order but may complete
 * out of order, so packets are numbered. They also take in whatever arrives, and keep it without bound, so a sender
 * stays within a window, which the receiver moves on by credits. */
#include "transport/ofi/packets.h"

#include "base/clock.h"
#include "base/memory.h"
#include "boot/jobs.h"

#include <string.h>

enum {
    WINDOW = 256,
    CREDIT = WINDOW / 4,
    IN_FLIGHT_LIMIT = 8,
    /* How long a process that is leaving repeats its last words to one that may have gone. */
    LINGER = 200 * MILLISECOND,
};

_Static_assert((int)WINDOW < SERIALS, "a packet that overtakes others is not taken for an earlier one");

struct packet {
    struct posting posting;
    struct station *station;
    bool is_farewell;
    uint8_t bytes[];
};

static struct list waiting = LIST_INIT(waiting), in_flight = LIST_INIT(in_flight);

struct station *station_to(int process)
{
    struct station *station = station_of(connection_to(process));

    if (UNLIKELY(!station->early.next)) {
        station->address = FABRIC_ANYONE;
        list_init(&station->early);
        list_init(&station->waiting);
    }
    return station;
}

static struct packet *packet_new(struct station *station, struct fabric_op op, const void *bytes, size_t count)
{
    struct packet *packet = memory_resize(NULL, 1, sizeof *packet + count);

    *packet = (struct packet){.posting.op = op, .station = station, .is_farewell = station->connection.decoder.ended};
    if (count)
        packet->posting.op.buffer = memcpy(packet->bytes, bytes, count);
    return packet;
}

static struct packet *packet_of(struct fabric_op *op)
{
    return CONTAINER_OF(op, struct packet, posting.op);
}

static void take_failure(struct station *station, const char *cause)
{
    if (!connection_may_break(&station->connection))
        station_fail(&station->connection, cause);
    station->connection.decoder.ended = station->farewell_delivered = true;
}

static void packet_sent(struct fabric_op *op, const struct fabric_result *result)
{
    struct packet *packet = packet_of(op);
    struct station *station = packet->station;

    list_remove(&packet->posting.node);
    station->in_flight--;
    station->farewell_delivered |= packet->is_farewell;
    if (result->outcome != FABRIC_DONE)
        take_failure(station, result->cause);
    if (op->bytes && op->buffer != packet->bytes) {
        station->sending_body = station->body_announced = false;
        connection_advance(&station->connection, op->bytes);
    }
    free(packet);
}

static bool post(struct station *station, struct fabric_op *op)
{
    const char *cause = fabric.provider->post(op);

    fabric_note_traffic();
    if (UNLIKELY(cause && cause != FABRIC_BUSY))
        take_failure(station, cause);
    return !cause;
}

/* With no `copied`, the bytes are sent from where they lie. */
static bool send_tracked(struct station *station, uint64_t tag, const void *bytes, size_t count, bool copied)
{
    struct fabric_op op = {.verb = FABRIC_SEND,
                           .peer = station_address(station),
                           .tag = tag,
                           .buffer = (void *)bytes,
                           .bytes = count,
                           .done = packet_sent};

    if (station->in_flight >= IN_FLIGHT_LIMIT)
        return false;

    struct packet *packet = packet_new(station, op, bytes, copied ? count : 0);

    if (!post(station, &packet->posting.op)) {
        free(packet);
        return false;
    }
    list_append(&in_flight, &packet->posting.node);
    station->in_flight++;
    return true;
}

bool packet_send(struct station *station, uint64_t tag, const void *bytes, size_t count, bool tracked)
{
    if (tracked || count > fabric.facts.inject_limit)
        return send_tracked(station, tag, bytes, count, true);
    return post(
        station,
        &(struct fabric_op){
            .verb = FABRIC_INJECT, .peer = station->address, .tag = tag, .buffer = (void *)bytes, .bytes = count});
}

/* False if it must wait. */
static bool send_next(struct station *station)
{
    struct connection *connection = &station->connection;
    struct iovec lent = connection->lent;
    size_t own = connection->end - connection->start, count = MIN(own ? own : lent.iov_len, packet_limit());

    if (station->body_announced) {
        station->sending_body =
            station->sending_body ||
            send_tracked(station, packet_tag(PACKET_BODY, 0, station->alias), lent.iov_base, lent.iov_len, false);
        return false;
    }
    /* A peer that has taken leave gives no credit. */
    if (station->unpaid >= WINDOW && !connection->decoder.ended)
        return false;

    bool announces = count == own && lent.iov_len > packet_limit() && lent.iov_len <= fabric.facts.message_limit;
    uint64_t tag = packet_tag(announces ? PACKET_STREAM_BEFORE_BODY : PACKET_STREAM, station->next_out, station->alias);

    if (!packet_send(station, tag, own ? connection->bytes + connection->start : lent.iov_base, count,
                     connection_may_break(connection)))
        return false;
    station->next_out++;
    station->unpaid++;
    station->body_announced = announces;
    station->written = true;
    connection_advance(connection, count);
    return true;
}

/* False if the provider is busy. A peer that may vanish needs only enough to say that it is back. */
static bool give_credit(struct station *station)
{
    for (; station->owed >= (station->connection.decoder.ended ? WINDOW : CREDIT); station->owed -= CREDIT)
        if (!packet_send(station, packet_tag(PACKET_CREDIT, 0, station->alias), NULL, 0,
                         connection_may_break(&station->connection)))
            return false;
    return true;
}

/* When both have taken leave, the peer needs one more packet to know it, and may end before it acknowledges that. */
static bool has_lingered(struct station *station)
{
    if (!station->connection.taking_leave || !station->connection.decoder.ended) {
        station->linger_until = 0;
        return false;
    }
    if (!station->linger_until)
        station->linger_until = clock_now() + LINGER;
    return station->farewell_delivered || clock_now() > station->linger_until;
}

void packets_push(struct connection *connection)
{
    struct station *station = station_to(connection->process);

    if (UNLIKELY(connection->gone)) {
        connection->stalled = station->sending_body;
        if (!connection->stalled) {
            connection_drop(connection);
            list_detach(&station->waiting);
        }
        return;
    }

    bool clear = station_ready(station);

    if (UNLIKELY(station->owes_answer || station->owes_question))
        clear &= greetings_flush(station);
    clear = clear && give_credit(station);
    while (clear && connection_unsent(connection))
        clear = send_next(station);
    if (UNLIKELY(connection->taking_leave))
        clear = has_lingered(station) || (clear && !station->in_flight);
    connection->stalled = !clear;
    if (clear)
        list_detach(&station->waiting);
    else if (list_empty(&station->waiting))
        list_append(&waiting, &station->waiting);
}

bool packets_retry(void)
{
    bool any = false;

    LIST_EACH (node, &waiting) {
        struct connection *connection = &CONTAINER_OF(node, struct station, waiting)->connection;
        size_t before = connection_unsent(connection);

        packets_push(connection);
        any |= !connection->stalled || connection_unsent(connection) != before;
    }
    return any;
}

bool packets_waiting(void)
{
    return !list_empty(&waiting);
}

static bool decode(struct station *station, size_t count)
{
    bool goes_on = connection_take(&station->connection, count);

    station->farewell_delivered &= station->connection.decoder.ended;
    return goes_on;
}

static void take_early(struct station *station);

static void body_arrived(struct fabric_op *op, const struct fabric_result *result)
{
    struct station *station = packet_of(op)->station;

    free(packet_of(op));
    if (result->outcome != FABRIC_DONE)
        station_fail(&station->connection, result->cause);
    station->receiving_body = false;
    if (!station->connection.gone && decode(station, result->bytes))
        take_early(station);
}

static void take_in_turn(struct station *station, uint64_t tag, const uint8_t *bytes, size_t count)
{
    struct iovec room[2];

    station->next_in++;
    while (count) {
        decoder_room(&station->connection.decoder, room);

        size_t part = MIN(count, room->iov_len);

        memcpy(room->iov_base, bytes, part);
        if (!decode(station, part))
            return;
        bytes += part;
        count -= part;
    }
    if (UNLIKELY(++station->owed >= CREDIT))
        packets_push(&station->connection);
    if (LIKELY((tag >> KIND_SHIFT) % KINDS != PACKET_STREAM_BEFORE_BODY))
        return;
    if (!station->connection.decoder.place && !station->connection.decoder.filled) {
        station_fail(&station->connection, SENSELESS_FRAME);
        return;
    }
    decoder_room(&station->connection.decoder, room);
    station->receiving_body = true;

    struct fabric_op op = {.verb = FABRIC_RECEIVE,
                           .peer = FABRIC_ANYONE,
                           .tag = packet_tag(PACKET_BODY, 0, (uint32_t)station->connection.process),
                           .buffer = room->iov_base,
                           .bytes = room->iov_len,
                           .done = body_arrived};

    fabric_receive(&packet_new(station, op, NULL, 0)->posting);
}

static bool is_next(const struct station *station, uint64_t tag)
{
    return !station->receiving_body && !station->connection.gone &&
           (tag >> SERIAL_SHIFT) % SERIALS == station->next_in % SERIALS;
}

static void take_early(struct station *station)
{
    for (struct list *node = station->early.next; node != &station->early;) {
        struct packet *packet = CONTAINER_OF(node, struct packet, posting.node);

        node = node->next; /* NOLINT(clang-analyzer-unix.Malloc): a packet leaves the list before it is freed */
        if (!is_next(station, packet->posting.op.tag))
            continue;
        list_remove(&packet->posting.node);
        take_in_turn(station, packet->posting.op.tag, packet->bytes, packet->posting.op.bytes);
        free(packet);
        node = station->early.next;
    }
}

void packets_take(uint64_t tag, const void *bytes, size_t count)
{
    enum packet_kind kind = (tag >> KIND_SHIFT) % KINDS;
    uint32_t process = (uint32_t)(tag >> ALIAS_SHIFT);

    if (UNLIKELY(kind == PACKET_QUESTION || kind == PACKET_ANSWER)) {
        greeting_take(kind, bytes, count);
        return;
    }
    if (process >= (uint32_t)processes_known())
        return;

    struct station *station = station_to((int)process);

    if (UNLIKELY(kind == PACKET_CREDIT)) {
        station->unpaid -= CREDIT;
    } else if (LIKELY(is_next(station, tag))) {
        take_in_turn(station, tag, bytes, count);
        take_early(station);
    } else if (!station->connection.gone) {
        list_append(&station->early,
                    &packet_new(station, (struct fabric_op){.tag = tag, .bytes = count}, bytes, count)->posting.node);
    }
}
