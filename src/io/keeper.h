/* A keeper is a small server on a file's last rank, for a number that all ranks share: the shared pointer, or the token
 * of atomic mode. The number is in memory, so no job leaves a lock file. The keeper answers from a standing receive, on
 * whichever thread makes progress. */
#pragma once

#include "io/file.h"
#include "p2p/progress/progress.h"

enum keeper_tag { TAG_POINTER_ASKED = 1, TAG_POINTER_TOLD, TAG_TOKEN_ASKED, TAG_TOKEN_LENT, TAG_TOKEN_RETURNED };

struct keeper {
    struct team *team;
    int64_t value;
    struct request *question; /* NULL from its arrival until it is answered */
    int64_t asked;            /* the number in it */
    int asker;
    struct task answer;
};

/* It is the last rank because a scan gives that rank the total. */
static inline int keeper_rank(const struct team *team)
{
    return team->local.size - 1;
}

/* NULL on any other rank. `answer` runs for each question, and listens for the next. */
struct keeper *keeper_new(struct team *team, int64_t value, void (*answer)(struct task *));
void keeper_listen(struct keeper *keeper, int source, enum keeper_tag tag);

/* Call it only when no rank will ask again. */
void keeper_free(struct keeper *keeper);

void number_send(struct team *team, int64_t number, int rank, enum keeper_tag tag);

/* The request gives the keeper's answer. Questions are answered in order, so several may be outstanding. */
struct request *keeper_ask(struct team *team, enum keeper_tag asked, int64_t number, enum keeper_tag told,
                           int64_t *answer);
