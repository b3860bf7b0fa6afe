/* The order of a rank's sends on an irregular graph. A send's *turn* is its place among the rank's sends of that phase.
 * Two messages that reach one rank in the same turn make a hot spot, and ranks in step should have few of those.
 *
 * Turns begin in the plan's order, by rising distance, which on a grid is one direction after another. Then each
 * receiver tells its senders which of its turns are taken, and a sender whose message clashes trades its turn with that
 * of another message. Like the planner this never communicates: the caller carries the words, one for each message. */
#pragma once

#include "coll/neighbor/planner.h"

enum { TURN_ROUNDS = 3 };

/* One for each passage of a plan. The sender sets `turn`, and the receiver the rest. */
struct turn {
    uint64_t taken; /* a bit for each turn in which the receiver gets a message of this phase */
    int32_t turn;
    int32_t clashes;
};

/* For free(). */
struct turn *turns_begin(const struct plan *plan);

/* After the senders' words have come, and then after the receivers'. */
void turns_judge(const struct plan *plan, struct turn *turns);
void turns_trade(const struct plan *plan, struct turn *turns, int round);

/* Puts the sends in their turns. Messages between two ranks may change order, so each needs a slot, which moves too. */
void turns_apply(struct plan *plan, const struct turn *turns, uint32_t *slots);
