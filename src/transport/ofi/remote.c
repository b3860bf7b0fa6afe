/* Remote reads and writes, on the rail that has them. */
#include "transport/remote.h"

#include "base/memory.h"
#include "base/stats.h"
#include "transport/ofi/packets.h"

#include <string.h>

enum {
    /* To one peer. They share its queue with packets. */
    ACCESSES_MOST = 32,
    /* A read this short lands in memory that stays registered, since copying it costs less than registering. */
    BOUNCE_BYTES = 4 << 10,
    BOUNCES = 64,
};

struct access_op {
    struct fabric_op op;
    struct fabric_peer *peer;
    struct remote_access access;
};

static struct {
    uint8_t *bytes;
    struct exposure exposure;
    uint64_t taken; /* a bit for each */
} bounces;

static size_t exposures;

static const struct provider_facts *facts(void)
{
    return &fabric.rails[fabric_last_rail()];
}

bool remote_is_offered(void)
{
    return network == &fabric_network && facts()->remote_limit;
}

bool remote_reads_follow_writes(void)
{
    return facts()->reads_follow_writes;
}

bool remote_has_exposures(void)
{
    return exposures;
}

struct exposure exposure_begin(void *start, size_t bytes, enum exposed_for use)
{
    struct exposure exposure = {0};

    if (remote_is_offered() && bytes)
        exposure = fabric.provider->expose(fabric_last_rail(), start, bytes, use);
    exposures += exposure.registration != NULL;
    return exposure;
}

void exposure_end(struct exposure *exposure)
{
    if (!exposure->registration)
        return;
    fabric.provider->conceal(exposure->registration);
    exposures--;
    *exposure = (struct exposure){0};
}

bool exposures_close(void)
{
    if (exposures)
        return false;
    if (bounces.exposure.registration)
        fabric.provider->conceal(bounces.exposure.registration);
    return true;
}

/* REMOTE_BEGUN stands for a rail that is ready. */
static enum remote_outcome rail_await(struct fabric_peer *peer, size_t bytes)
{
    if (peer->connection.gone)
        return REMOTE_REFUSED;
    if (peer->rail == fabric_last_rail())
        return fabric_peer_ready(peer) ? REMOTE_BEGUN : REMOTE_CONNECTING;
    if (peer->upgrade == UPGRADE_NONE) {
        upgrade_note_traffic(peer, bytes);
        if (peer->steps_owed)
            packets_push(&peer->connection);
    }
    upgrade_review(peer);
    return peer->upgrade == UPGRADE_NONE || peer->upgrade == UPGRADE_ABANDONED ? REMOTE_REFUSED : REMOTE_CONNECTING;
}

struct exposure route_expose(struct route *route, void *start, size_t bytes)
{
    struct fabric_peer *peer = fabric_peer_to(route->connection->process);

    if (rail_await(peer, bytes) == REMOTE_REFUSED)
        return (struct exposure){0};
    /* A provider that pins nothing would find a buffer too short only as the peer reads it, and blame the link. */
    if (!facts()->pins_memory)
        check_sent_buffer(peer, (struct iovec){(char *)start + bytes - 1, 1});
    return exposure_begin(start, bytes, EXPOSED_FOR_READS);
}

static void bounce_take(struct fabric_op *op)
{
    if (!bounces.bytes) {
        bounces.bytes = memory_resize(NULL, BOUNCES, BOUNCE_BYTES);
        bounces.exposure =
            fabric.provider->expose(op->rail, bounces.bytes, (size_t)BOUNCES * BOUNCE_BYTES, EXPOSED_FOR_OWN_USE);
    }
    if (!bounces.exposure.registration || !~bounces.taken)
        return;

    int bounce = __builtin_ctzll(~bounces.taken);

    bounces.taken |= (uint64_t)1 << bounce;
    op->buffer = bounces.bytes + (size_t)bounce * BOUNCE_BYTES;
    op->region = bounces.exposure.registration;
}

static void access_op_free(struct access_op *pending)
{
    if (pending->op.region)
        bounces.taken &= ~((uint64_t)1 << ((uint8_t *)pending->op.buffer - bounces.bytes) / BOUNCE_BYTES);
    free(pending);
}

static void accessed(struct fabric_op *op, const struct fabric_result *result)
{
    struct access_op *pending = CONTAINER_OF(op, struct access_op, op);
    struct remote_access access = pending->access;

    if (result->outcome != FABRIC_DONE) {
        fabric_peer_fail(&pending->peer->connection, result->cause);
        access_op_free(pending);
        return;
    }
    if (op->region)
        memcpy(access.local, op->buffer, access.bytes);
    pending->peer->accesses--;
    access_op_free(pending);
    access.done(access.owner);
}

enum remote_outcome route_access(struct route *route, struct remote_access access)
{
    struct fabric_peer *peer = fabric_peer_to(route->connection->process);
    enum remote_outcome outcome = rail_await(peer, access.bytes);

    if (outcome != REMOTE_BEGUN || peer->accesses == ACCESSES_MOST)
        return outcome == REMOTE_BEGUN ? REMOTE_FULL : outcome;

    struct access_op *pending = memory_resize(NULL, 1, sizeof *pending);

    *pending = (struct access_op){{.verb = access.writes ? FABRIC_WRITE : FABRIC_READ,
                                   .rail = peer->rail,
                                   .peer = address_on(peer, peer->rail),
                                   .place = access.place,
                                   .buffer = access.local,
                                   .bytes = access.bytes,
                                   .done = accessed},
                                  peer,
                                  access};
    if (!access.writes && access.bytes <= BOUNCE_BYTES)
        bounce_take(&pending->op);

    const char *cause = fabric.provider->post(&pending->op);

    /* So that a peer that has fallen silent is noticed. */
    peer->written = true;
    fabric_note_traffic();
    if (cause) {
        access_op_free(pending);
        return cause == FABRIC_BUSY ? REMOTE_FULL : REMOTE_REFUSED;
    }
    peer->accesses++;
    ++*(access.writes ? &stats.remote_writes : &stats.remote_reads);
    return REMOTE_BEGUN;
}
