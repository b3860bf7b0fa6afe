/* Messages that have arrived before their receive. budget.h bounds them. */
#pragma once

#include "p2p/match/queue.h"
#include "p2p/wire/link.h"

struct message {
    struct match_entry entry;
    union {
        struct link *link;
        struct tagged_op *tagged; /* if the fabric holds it; its kind is then FRAME_MATCHED */
    };
    struct control header;      /* of an RTS or a published one; else only FRAME_EAGER and its length */
    size_t held;                /* bytes of data here: all or none */
    struct team *team;          /* referenced, once a matched probe has taken it from the queue; NULL until then */
    struct unexpected_rts *rts; /* NULL unless it is one */
    _Alignas(max_align_t) uint8_t data[];
};

extern struct match_queue unexpected;

void unexpected_add(struct link *link, struct envelope envelope, const struct control *header, struct body body);

/* The oldest that a receive would match, or NULL. */
INLINE struct message *unexpected_find(struct envelope wanted)
{
    struct match_entry *entry = match_message(&unexpected, wanted);

    return entry ? CONTAINER_OF(entry, struct message, entry) : NULL;
}

/* The two halves of unexpected_add, for data that arrives between them. */
struct message *message_new(struct link *link, struct envelope envelope, const struct control *header, size_t bytes);
void unexpected_keep(struct message *message);

/* For a message that is already out of the queue. */
void unexpected_free(struct message *message);

/* Gives an RTS back, unless it has been matched. */
void unexpected_cancel(struct link *link, uint32_t id);

/* Gives back every RTS of a user's message until told not to, for a process that will post no more receives. */
void unexpected_refuse_rts(bool refuse);
