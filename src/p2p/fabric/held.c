/* Receives that are held back from the provider. From libfabric 2.3, its own matching lets a receive that names its
 * source overtake an earlier one from any source. So such a receive is held while that one is posted, and so is any
 * later receive that might take its message. Meanwhile those messages are unexpected, and are found by peeking. */
#include "p2p/fabric/tagged_op.h"

static struct list wildcards = LIST_INIT(wildcards), held = LIST_INIT(held);

static struct tagged_op *tagged_at(struct list *node)
{
    return CONTAINER_OF(node, struct tagged_op, order);
}

static struct envelope wanted_by(const struct tagged_op *tagged)
{
    return tagged->request->entry.envelope;
}

static bool overlap(struct envelope a, struct envelope b)
{
    return a.context == b.context && (a.source == b.source || a.source == ANY || b.source == ANY) &&
           (a.tag == b.tag || a.tag == ANY || b.tag == ANY);
}

static struct tagged_op *first_overlapping(struct list *list, struct envelope envelope)
{
    for (struct list *node = list->next; node != list; node = node->next)
        if (overlap(wanted_by(tagged_at(node)), envelope))
            return tagged_at(node);
    return NULL;
}

static void stop_holding(struct tagged_op *tagged)
{
    list_detach(&tagged->order);
    tagged->is_held = false;
    matcher.holds_receives = !list_empty(&held);
}

static bool try_posting(struct tagged_op *tagged)
{
    struct envelope wanted = wanted_by(tagged);

    if (first_overlapping(&held, wanted) != tagged || (wanted.source != ANY && first_overlapping(&wildcards, wanted)))
        return false;
    stop_holding(tagged);
    if (wanted.source == ANY)
        list_append(&wildcards, &tagged->order);
    fabric_receive(&tagged->posting);
    return true;
}

void held_post(struct tagged_op *tagged)
{
    list_append(&held, &tagged->order);
    tagged->is_held = matcher.holds_receives = true;
    try_posting(tagged);
}

bool held_withdraw(struct tagged_op *tagged)
{
    bool was_held = tagged->is_held;

    if (was_held)
        stop_holding(tagged);
    return was_held;
}

bool held_wants(struct envelope message)
{
    return first_overlapping(&held, message);
}

/* A message that has come may be owed to an earlier receive, which may in turn prefer an earlier message. A receive
 * that is posted for the very message which it is owed gets it at once, and so overtakes nothing. */
static bool serve(struct tagged_op *tagged)
{
    struct fabric_result found;

    while (fabric_peek(tagged->request->team, wanted_by(tagged), &found)) {
        struct envelope message = fabric_envelope(wanted_by(tagged).context, &found);
        struct tagged_op *first = first_overlapping(&held, message);

        if (first == tagged) {
            stop_holding(tagged);
            fabric_aim(&tagged->posting.op, tagged->request->team, message);
            fabric_receive(&tagged->posting);
            return true;
        }
        tagged = first;
    }
    return false;
}

bool held_release(void)
{
    bool advanced = false;

    LIST_EACH (node, &held)
        advanced |= try_posting(tagged_at(node));
    for (struct list *node = held.next; node != &held; node = node->next)
        if (serve(tagged_at(node)))
            return true;
    /* An unexpected message has no completion to wake a sleeper, so the timer must. */
    fabric_note_traffic();
    return advanced;
}
