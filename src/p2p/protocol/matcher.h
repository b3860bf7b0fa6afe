/* Matching that is done outside the library, as p2p/fabric arranges. It takes a user's messages only: those of
 * collectives and of Godwit's own protocols have contexts of their own, and stay here. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/match/unexpected.h"

struct matcher_calls {
    send_step *send;
    void (*receive)(struct request *receive);
    void (*cancel)(struct request *receive);
    /* The oldest message that a receive would match, or NULL. One that is not taken lasts until the next call. */
    struct message *(*probe)(const struct team *team, struct envelope wanted, bool take);
    /* Receives a message that a probe has taken. */
    void (*collect)(struct request *receive, struct message *message);
    /* A MATCHED frame. */
    void (*take_ticket)(struct link *link, const struct control *header);
    /* Is polled while `holds_receives`. False if nothing advanced. */
    bool (*release)(void);
};

extern struct matcher {
    const struct matcher_calls *calls; /* NULL if the library matches */
    int largest_tag;
    size_t receives; /* posted */
    bool holds_receives;
} matcher;

INLINE bool matching_is_offloaded(struct envelope envelope)
{
    return UNLIKELY(matcher.calls) && envelope.context % CHANNELS == CHANNEL_USER;
}
