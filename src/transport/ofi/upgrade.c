/* Reliable connections beside datagrams. Every pair begins on the main rail, and a busy one moves to the connected rail
 * if both have a connection to spare. It stays there: rxm cannot safely close a connection.
 *
 *   ASK  ---------------->
 *        <----------------  NO, or YES
 *   HELLO  -------------->  on the connected rail, which this opens
 *        <----------------  HELLO
 *
 * Each side that has had a HELLO sends LAST, which is done only when all of its datagrams have arrived. */
#include "transport/ofi/packets.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/stats.h"

#include <string.h>

/* In the order in which they must leave. */
enum upgrade_step { STEP_NO, STEP_YES, STEP_ASK, STEP_HELLO, STEP_LAST, STEPS };

/* One long message makes a peer busy, and so do 64 short ones. */
enum { PACKET_WEIGHT = 256, BUSY_TRAFFIC = 16 << 10 };

struct upgrade_packet {
    uint64_t traffic;
    uint8_t step, address[FABRIC_ADDRESS_LIMIT];
};

static int64_t connections_promised;
static uint64_t all_traffic;
static int64_t peers_with_traffic;

/* An early all-to-all must leave some for the peers that are busy later, so half go only to those that stand out. */
static bool deserves_connection(uint64_t traffic)
{
    uint64_t usual = all_traffic / (uint64_t)MAX(peers_with_traffic, settings.rc_limit);

    return connections_promised < (settings.rc_limit + 1) / 2 ||
           (connections_promised < settings.rc_limit && traffic >= usual + usual / 2);
}

static void owe(struct fabric_peer *peer, enum upgrade_step step)
{
    peer->steps_owed |= 1 << step;
}

static void promise(struct fabric_peer *peer)
{
    connections_promised++;
    peer->upgrade_began = clock_now();
}

static void traffic_add(struct fabric_peer *peer, uint64_t traffic)
{
    peers_with_traffic += !peer->traffic;
    peer->traffic += traffic;
    all_traffic += traffic;
}

void upgrade_note_traffic(struct fabric_peer *peer, size_t bytes)
{
    traffic_add(peer, bytes + PACKET_WEIGHT);
    if (peer->upgrade != UPGRADE_NONE || peer->traffic < MAX(BUSY_TRAFFIC, 2 * peer->refused_traffic) ||
        !deserves_connection(peer->traffic))
        return;
    promise(peer);
    peer->upgrade = UPGRADE_ASKED;
    owe(peer, STEP_ASK);
}

static bool step_send(struct fabric_peer *peer, enum upgrade_step step)
{
    struct upgrade_packet packet = {peer->traffic, step, {0}};

    memcpy(packet.address, fabric.rails[RAIL_CONNECTED].address, sizeof packet.address);
    return packet_send(peer, step == STEP_HELLO ? RAIL_CONNECTED : RAIL_MAIN,
                       packet_tag(PACKET_UPGRADE, 0, peer->alias), &packet, sizeof packet, true);
}

/* rxm says only that it is busy, whatever keeps it from connecting. */
void upgrade_review(struct fabric_peer *peer)
{
    static bool told;

    if (peer->upgrade != UPGRADE_AGREED || clock_now() - peer->upgrade_began < settings.link_timeout * SECOND)
        return;
    if (!told && peer->attentive && settings.progress != PROGRESS_MANUAL) {
        error_report(
            "%s has made no connection to rank %d within GODWIT_LINK_TIMEOUT, so datagrams carry its messages. "
            "Check that the two hosts' RDMA devices reach each other by IP.",
            fabric.rails[RAIL_CONNECTED].name, peer->connection.process);
        told = true;
    }
    peer->upgrade = UPGRADE_ABANDONED;
    peer->steps_owed = 0;
}

bool upgrade_flush(struct fabric_peer *peer)
{
    if (!peer->introduced)
        return false;
    for (enum upgrade_step step = 0; step < STEPS; step++) {
        if (!(peer->steps_owed & 1 << step))
            continue;
        /* A peer that has taken leave may never take the call. */
        if (step == STEP_HELLO && peer->upgrade == UPGRADE_AGREED && connection_may_break(&peer->connection)) {
            peer->upgrade = UPGRADE_ABANDONED;
        } else if (!step_send(peer, step)) {
            upgrade_review(peer);
            return false;
        }
        peer->steps_owed &= ~(1 << step);
        if (step == STEP_LAST) {
            peer->rail = RAIL_CONNECTED;
            stats.upgraded_connections++;
        }
    }
    return true;
}

static void agree(struct fabric_peer *peer, const struct upgrade_packet *packet)
{
    peer->upgrade = UPGRADE_AGREED;
    peer->upgrade_began = clock_now();
    peer->connected_address = address_learn(peer, RAIL_CONNECTED, packet->address);
}

static void take_ask(struct fabric_peer *peer, const struct upgrade_packet *packet)
{
    traffic_add(peer, packet->traffic - MIN(packet->traffic, peer->traffic));
    if (peer->upgrade == UPGRADE_NONE && (fabric.rail_count < RAILS || !deserves_connection(peer->traffic))) {
        owe(peer, STEP_NO);
        return;
    }
    if (peer->upgrade == UPGRADE_NONE)
        promise(peer);
    if (peer->upgrade <= UPGRADE_ASKED)
        agree(peer, packet);
    owe(peer, STEP_YES);
}

void upgrade_take(struct fabric_peer *peer, const void *bytes, size_t count)
{
    struct upgrade_packet packet;

    if (count != sizeof packet || peer->connection.gone)
        return;
    memcpy(&packet, bytes, sizeof packet);
    if (packet.step == STEP_ASK) {
        take_ask(peer, &packet);
    } else if (packet.step == STEP_NO && peer->upgrade == UPGRADE_ASKED) {
        connections_promised--;
        peer->upgrade = UPGRADE_NONE;
        peer->refused_traffic = peer->traffic;
    } else if ((packet.step == STEP_YES || packet.step == STEP_HELLO) && peer->upgrade != UPGRADE_NONE &&
               peer->upgrade != UPGRADE_MADE) {
        /* If both asked at once, a HELLO may overtake the datagrams. */
        if (peer->upgrade == UPGRADE_ASKED)
            agree(peer, &packet);
        owe(peer, STEP_HELLO);
        if (packet.step == STEP_HELLO) {
            peer->upgrade = UPGRADE_MADE;
            owe(peer, STEP_LAST);
        }
    }
    packets_push(&peer->connection);
}
