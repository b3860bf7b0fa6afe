/* The RTS frames among the unexpected messages. Each can be found by its sender's id, for a cancel. And one that
 * withholds its data only for the sake of the budget can be fetched ahead of its receive, which completes the send. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/match/unexpected.h"

/* It lies behind its message, in the same block. */
struct unexpected_rts {
    struct match_entry by_id; /* until the fetch begins */
    struct message *message;
    char *fetched; /* the data, once the fetch has begun */
    bool has_arrived;
    struct request *receive; /* one that has matched it while the data was on its way */
};

void rts_enter(struct message *message, struct unexpected_rts *rts);
void rts_forget(struct unexpected_rts *rts);

/* NULL if it has been received, or is being fetched. */
struct message *rts_find(const struct link *link, uint32_t id);

/* The oldest that withholds its data, or NULL. */
struct unexpected_rts *rts_withheld(void);

/* For one whose fetch has begun. */
void rts_remove(struct unexpected_rts *rts);
