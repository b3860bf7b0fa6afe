/* What sending and receiving share under fabric matching. */
#pragma once

#include "p2p/fabric/matching.h"
#include "transport/ofi/fabric_peer.h"

#include <stdlib.h>

enum {
    TAG_SHIFT = 1,
    TAG_BITS = 23,
    CONTEXT_SHIFT = TAG_SHIFT + TAG_BITS,
    TICKET_BITS = 10,
    TICKETS = 1 << TICKET_BITS,
    NUMBER_SHIFT = 32,
    /* Of the provider's places for sends and for receives, these are left to Godwit's own packets and to probes. */
    PLACES_RESERVED = 64,
};

/* A send or a receive that the provider holds. */
struct tagged_op {
    struct posting posting;
    struct request *request; /* NULL once a short send is complete, and for a receive that drains */
    void *packed;            /* stands in for the buffer; else NULL */
    struct list unmatched;   /* on its link's list while it waits for its ticket */
    struct list order;       /* of a receive, for held.c */
    bool travelling, is_held;
    struct link *link;
    struct fabric_result found; /* by a probe */
};

static inline struct tagged_op *tagged_op_of(struct fabric_op *op)
{
    return CONTAINER_OF(op, struct tagged_op, posting.op);
}

static inline void tagged_op_free(struct tagged_op *tagged)
{
    free(tagged->packed);
    free(tagged);
}

uint64_t fabric_tag(struct envelope envelope);
struct envelope fabric_envelope(uint64_t context, const struct fabric_result *result);

/* That of the data which travels beside the fabric; its tag is 0 if none does. */
struct envelope envelope_beside(struct envelope envelope, uint64_t data);

/* Makes `beside` finish `request`, with that tag in its status, and returns it. */
struct request *carry_beside(struct request *beside, struct request *request, int tag);

/* Sets what a receive or a peek matches. */
void fabric_aim(struct fabric_op *op, const struct team *team, struct envelope wanted);

/* True if such a message is among the provider's unexpected ones. It polls. */
bool fabric_peek(const struct team *team, struct envelope wanted, struct fabric_result *found);

/* held.c. Posts a receive now or, if it might overtake another, later. */
void held_post(struct tagged_op *tagged);
/* True if it was held, and now will never be posted. */
bool held_withdraw(struct tagged_op *tagged);
bool held_wants(struct envelope message);
bool held_release(void);

/* Synchronous sends stop waiting for their receives. */
void tickets_forgo(void);

/* Messages that no receive matches are being dropped. */
extern bool fabric_draining;

/* The provider may have the fault that held.c works around. */
extern bool fabric_overtakes;

/* The matcher's calls. */
send_step fabric_match_send;
void fabric_match_receive(struct request *receive);
bool fabric_match_release(void);
void fabric_match_cancel(struct request *receive);
struct message *fabric_match_probe(const struct team *team, struct envelope wanted, bool take);
void fabric_match_collect(struct request *receive, struct message *message);
void fabric_match_take_ticket(struct link *link, const struct control *header);
