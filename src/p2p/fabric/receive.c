/* Receives and probes that the fabric matches. */
#include "p2p/protocol/receive.h"
#include "base/error.h"
#include "base/memory.h"
#include "p2p/fabric/carriage.h"
#include "p2p/wire/outbox.h"

static struct carriage drain;

static void take_message(struct request *receive, const void *packed, const struct fabric_result *result)
{
    struct envelope envelope = fabric_envelope(receive->entry.envelope.context, result);
    struct envelope beside = envelope_beside(envelope, result->data);

    if (beside.tag) {
        receive_start(carry_beside(receive_new(receive->team, beside, receive->data), receive, envelope.tag));
        return;
    }

    size_t bytes = receive_set_status(receive, envelope, result->bytes);

    if (packed)
        buffer_write(receive->data, 0, packed, bytes);
    if (result->data % TICKETS)
        outbox_add_note(link_to(rank_map_process(&receive->team->remote, envelope.source)),
                        (struct control){.kind = FRAME_MATCHED, .id = result->data % TICKETS, .envelope = envelope},
                        true);
    request_finish(receive);
}

static void received(struct fabric_op *op, const struct fabric_result *result)
{
    struct carriage *carriage = carriage_of(op);
    struct request *receive = carriage->request;
    int source = receive->entry.envelope.source;

    if (result->outcome == FABRIC_FAILED && source == ANY)
        error_fatal("a receive from any source failed in %s: %s. Check the fabric.", fabric.facts.name, result->cause);
    if (result->outcome == FABRIC_FAILED) {
        station_fail(connection_to(rank_map_process(&receive->team->remote, source)), result->cause);
        return;
    }
    matcher.receives--;
    receive->stage = STAGE_MOVING;
    if (result->outcome == FABRIC_DONE)
        take_message(receive, carriage->packed, result);
    else
        request_finish_cancelled(receive);
    carriage_free(carriage);
}

static struct fabric_op op_matching(const struct team *team, struct envelope wanted)
{
    return (struct fabric_op){
        .verb = FABRIC_RECEIVE,
        .peer = wanted.source == ANY ? FABRIC_ANYONE
                                     : station_address(station_to(rank_map_process(&team->remote, wanted.source))),
        .tag = fabric_tag(wanted),
        .ignored = wanted.tag == ANY ? (uint64_t)matcher.largest_tag << TAG_SHIFT : 0,
    };
}

static void post_receive(struct carriage *carriage, struct request *receive)
{
    struct fabric_op *op = &carriage->posting.op;

    op->may_overflow = true;
    op->bytes = MIN(buffer_bytes(receive->data), fabric.facts.message_limit);
    carriage->packed = buffer_is_direct(receive->data) || !op->bytes ? NULL : memory_resize(NULL, 1, op->bytes);
    op->buffer = carriage->packed ? carriage->packed : buffer_start(receive->data);
    op->done = received;
    carriage->request = receive;
    receive->stage = STAGE_IN_FABRIC;
    receive->carriage = carriage;
    if (matcher.receives + PLACES_RESERVED >= fabric.facts.receive_limit)
        error_fatal("%zu receives are posted, which is the limit of %s. Post fewer, or set GODWIT_MATCHING=library.",
                    matcher.receives, fabric.facts.name);
    matcher.receives++;
    fabric_receive(&carriage->posting);
    progress_note_chore();
}

void fabric_match_receive(struct request *receive)
{
    struct carriage *carriage = memory_resize(NULL, 1, sizeof *carriage);

    carriage->posting.op = op_matching(receive->team, receive->entry.envelope);
    post_receive(carriage, receive);
}

void fabric_match_cancel(struct request *receive)
{
    struct posting *posting = &receive->carriage->posting;

    if (posting->op.verb == FABRIC_COLLECT)
        return;
    if (fabric_withdraw(posting))
        received(&posting->op, &(struct fabric_result){.outcome = FABRIC_CANCELLED});
    else
        fabric.provider->cancel(&posting->op);
}

static void probed(struct fabric_op *op, const struct fabric_result *result)
{
    carriage_of(op)->found = *result;
    carriage_of(op)->travelling = false;
}

static bool look(struct carriage *carriage, enum fabric_verb verb)
{
    carriage->posting.op.verb = verb;
    carriage->posting.op.done = probed;
    carriage->travelling = true;
    fabric_receive(&carriage->posting);
    /* A receive that has yet to be posted comes first. */
    if (fabric_withdraw(&carriage->posting))
        return false;
    while (carriage->travelling)
        fabric_poll();
    if (carriage->found.outcome == FABRIC_FAILED)
        error_fatal("a probe failed in %s: %s. Set GODWIT_MATCHING=library.", fabric.facts.name, carriage->found.cause);
    return carriage->found.outcome == FABRIC_DONE;
}

/* A short message has arrived whole, so it is received at once. That also avoids rxd's claims, which damage its list
 * of unexpected messages. */
static struct carriage *take_from_fabric(struct fabric_op op, size_t bytes)
{
    struct carriage *carriage = NEW(struct carriage);

    if (bytes <= fabric.facts.inject_limit) {
        op.buffer = carriage->packed = memory_resize(NULL, 1, MAX(bytes, 1));
        op.bytes = bytes;
    }
    carriage->posting.op = op;
    if (look(carriage, carriage->packed ? FABRIC_RECEIVE : FABRIC_CLAIM))
        return carriage;
    carriage_free(carriage);
    return NULL;
}

struct message *fabric_match_probe(const struct team *team, struct envelope wanted, bool take)
{
    static struct message seen = {.head.kind = FRAME_MATCHED};
    struct carriage peek = {.posting.op = op_matching(team, wanted)};

    if (!look(&peek, FABRIC_PEEK)) {
        /* The peek's own completion has made the descriptor readable, which would keep a waiter from sleeping. */
        if (LOAD(progress.waiters))
            fabric.provider->rest();
        return NULL;
    }
    seen.entry.envelope = fabric_envelope(wanted.context, &peek.found);

    struct envelope beside = envelope_beside(seen.entry.envelope, peek.found.data);
    const struct message *data = beside.tag ? unexpected_find(beside) : NULL;

    if (beside.tag && !data)
        return NULL;
    seen.head.length = data ? data->head.length : peek.found.bytes;
    if (!take)
        return &seen;
    seen.carriage = take_from_fabric(op_matching(team, seen.entry.envelope), peek.found.bytes);
    return seen.carriage ? memory_copy(&seen, sizeof seen) : NULL;
}

void fabric_match_collect(struct request *receive, struct message *message)
{
    struct carriage *carriage = message->carriage;

    free(message);
    if (carriage->packed) {
        receive->stage = STAGE_MOVING;
        take_message(receive, carriage->packed, &carriage->found);
        carriage_free(carriage);
    } else {
        carriage->posting.op.verb = FABRIC_COLLECT;
        post_receive(carriage, receive);
    }
}

static void drained(struct fabric_op *op, const struct fabric_result *result)
{
    (void)op, (void)result;
    drain.travelling = fabric_draining;
    if (fabric_draining)
        fabric_receive(&drain.posting);
}

void fabric_match_drain(bool on)
{
    if (!matcher.calls || on == fabric_draining)
        return;
    fabric_draining = on;
    if (!on) {
        if (fabric_withdraw(&drain.posting))
            drain.travelling = false;
        else
            fabric.provider->cancel(&drain.posting.op);
        while (drain.travelling)
            fabric_poll();
        return;
    }
    drain.posting.op = (struct fabric_op){.verb = FABRIC_RECEIVE,
                                          .peer = FABRIC_ANYONE,
                                          .ignored = (UINT64_MAX >> (64 - fabric.facts.tag_bits)) - TAG_OF_LIBRARY,
                                          .may_overflow = true,
                                          .done = drained};
    drained(NULL, NULL);
    tickets_forgo();
}
