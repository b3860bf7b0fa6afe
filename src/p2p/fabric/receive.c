/* Receives and probes that the fabric matches. */
#include "p2p/protocol/receive.h"
#include "base/error.h"
#include "base/memory.h"
#include "p2p/fabric/tagged_op.h"
#include "p2p/wire/outbox.h"

static struct tagged_op drain;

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
        outbox_add_control(link_to(rank_map_process(&receive->team->remote, envelope.source)),
                           (struct control){.kind = FRAME_MATCHED, .id = result->data % TICKETS, .envelope = envelope},
                           true);
    request_finish(receive);
}

static void received(struct fabric_op *op, const struct fabric_result *result)
{
    struct tagged_op *tagged = tagged_op_of(op);
    struct request *receive = tagged->request;
    int source = receive->entry.envelope.source;

    if (result->outcome == FABRIC_FAILED && source == ANY)
        error_fatal("a receive from any source failed in %s: %s. Check the fabric.", fabric.facts.name, result->cause);
    if (result->outcome == FABRIC_FAILED) {
        fabric_peer_fail(connection_to(rank_map_process(&receive->team->remote, source)), result->cause);
        return;
    }
    matcher.receives--;
    list_remove(&tagged->order);
    receive->stage = STAGE_MOVING;
    if (result->outcome == FABRIC_DONE)
        take_message(receive, tagged->packed, result);
    else
        request_finish_cancelled(receive);
    tagged_op_free(tagged);
}

void fabric_aim(struct fabric_op *op, const struct team *team, struct envelope wanted)
{
    op->peer = wanted.source == ANY
                   ? FABRIC_ANYONE
                   : fabric_peer_address(fabric_peer_to(rank_map_process(&team->remote, wanted.source)));
    op->tag = fabric_tag(wanted);
    op->ignored = wanted.tag == ANY ? (uint64_t)matcher.largest_tag << TAG_SHIFT : 0;
}

static struct fabric_op op_matching(const struct team *team, struct envelope wanted)
{
    struct fabric_op op = {.verb = FABRIC_RECEIVE};

    fabric_aim(&op, team, wanted);
    return op;
}

static void post_receive(struct tagged_op *tagged, struct request *receive)
{
    struct fabric_op *op = &tagged->posting.op;

    op->may_overflow = true;
    op->bytes = MIN(buffer_bytes(receive->data), fabric.facts.message_limit);
    tagged->packed = buffer_is_direct(receive->data) || !op->bytes ? NULL : memory_resize(NULL, 1, op->bytes);
    op->buffer = tagged->packed ? tagged->packed : buffer_start(receive->data);
    op->done = received;
    tagged->request = receive;
    receive->stage = STAGE_IN_FABRIC;
    receive->tagged = tagged;
    if (matcher.receives + PLACES_RESERVED >= fabric.facts.receive_limit)
        error_fatal("%zu receives are posted, which is the limit of %s. Post fewer, or set GODWIT_MATCHING=library.",
                    matcher.receives, fabric.facts.name);
    matcher.receives++;
    list_init(&tagged->order);
    tagged->is_held = false;
    if (op->verb == FABRIC_RECEIVE && fabric_overtakes)
        held_post(tagged);
    else
        fabric_receive(&tagged->posting);
    progress_note_deferred();
}

void fabric_match_receive(struct request *receive)
{
    struct tagged_op *tagged = memory_resize(NULL, 1, sizeof *tagged);

    tagged->posting.op = op_matching(receive->team, receive->entry.envelope);
    post_receive(tagged, receive);
}

void fabric_match_cancel(struct request *receive)
{
    struct posting *posting = &receive->tagged->posting;

    if (posting->op.verb == FABRIC_COLLECT)
        return;
    if (held_withdraw(receive->tagged) || fabric_withdraw(posting))
        received(&posting->op, &(struct fabric_result){.outcome = FABRIC_CANCELLED});
    else
        fabric.provider->cancel(&posting->op);
}

static void probed(struct fabric_op *op, const struct fabric_result *result)
{
    tagged_op_of(op)->found = *result;
    tagged_op_of(op)->travelling = false;
}

static bool look(struct tagged_op *tagged, enum fabric_verb verb)
{
    tagged->posting.op.verb = verb;
    tagged->posting.op.done = probed;
    tagged->travelling = true;
    fabric_receive(&tagged->posting);
    /* A receive that has yet to be posted comes first. */
    if (fabric_withdraw(&tagged->posting))
        return false;
    while (tagged->travelling)
        fabric_poll();
    if (tagged->found.outcome == FABRIC_FAILED)
        error_fatal("a probe failed in %s: %s. Set GODWIT_MATCHING=library.", fabric.facts.name, tagged->found.cause);
    return tagged->found.outcome == FABRIC_DONE;
}

/* A short message has arrived whole, so it is received at once. That also avoids rxd's claims, which damage its list
 * of unexpected messages. */
static struct tagged_op *take_from_fabric(struct fabric_op op, size_t bytes)
{
    struct tagged_op *tagged = NEW(struct tagged_op);

    if (bytes <= fabric.facts.inject_limit) {
        op.buffer = tagged->packed = memory_resize(NULL, 1, MAX(bytes, 1));
        op.bytes = bytes;
    }
    tagged->posting.op = op;
    if (look(tagged, tagged->packed ? FABRIC_RECEIVE : FABRIC_CLAIM))
        return tagged;
    tagged_op_free(tagged);
    return NULL;
}

bool fabric_peek(const struct team *team, struct envelope wanted, struct fabric_result *found)
{
    struct tagged_op peek = {.posting.op = op_matching(team, wanted)};

    if (look(&peek, FABRIC_PEEK)) {
        *found = peek.found;
        return true;
    }
    /* The peek's own completion has made the descriptor readable, which would keep a waiter from sleeping. */
    if (LOAD(progress.waiters))
        fabric.provider->rest();
    return false;
}

struct message *fabric_match_probe(const struct team *team, struct envelope wanted, bool take)
{
    static struct message seen = {.header.kind = FRAME_MATCHED};
    struct fabric_result found;

    if (!fabric_peek(team, wanted, &found))
        return NULL;
    seen.entry.envelope = fabric_envelope(wanted.context, &found);
    if (held_wants(seen.entry.envelope))
        return NULL;

    struct envelope beside = envelope_beside(seen.entry.envelope, found.data);
    const struct message *data = beside.tag ? unexpected_find(beside) : NULL;

    if (beside.tag && !data)
        return NULL;
    seen.header.length = data ? data->header.length : found.bytes;
    if (!take)
        return &seen;
    seen.tagged = take_from_fabric(op_matching(team, seen.entry.envelope), found.bytes);
    return seen.tagged ? memory_copy(&seen, sizeof seen) : NULL;
}

void fabric_match_collect(struct request *receive, struct message *message)
{
    struct tagged_op *tagged = message->tagged;

    free(message);
    if (tagged->packed) {
        receive->stage = STAGE_MOVING;
        take_message(receive, tagged->packed, &tagged->found);
        tagged_op_free(tagged);
    } else {
        tagged->posting.op.verb = FABRIC_COLLECT;
        post_receive(tagged, receive);
    }
}

static void drained(struct fabric_op *op, const struct fabric_result *result)
{
    (void)op, (void)result;
    /* It would take the messages of held receives. */
    drain.travelling = fabric_draining && !matcher.holds_receives;
    if (drain.travelling)
        fabric_receive(&drain.posting);
}

bool fabric_match_release(void)
{
    bool advanced = held_release();

    if (!drain.travelling)
        drained(NULL, NULL);
    return advanced;
}

void fabric_match_drain(bool on)
{
    if (!matcher.calls || on == fabric_draining)
        return;
    fabric_draining = on;
    if (!on) {
        if (!drain.travelling || fabric_withdraw(&drain.posting))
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
