/* The budget for unexpected messages. Past it, each sender that adds to them is throttled: it withholds its data, and
 * sends only offers, until half the budget is free.
 *
 * A throttled sender may be waiting for a send that this process will receive only after a later one. So a process
 * that is held up while data is withheld from it raises its budget, a step at a time, until memory runs short. */
#pragma once

#include "p2p/wire/link.h"

struct wait;

/* For memory that a message from that link now takes, or has given back. */
void budget_spend(struct link *link, size_t bytes);
void budget_refund(size_t bytes);

/* Called now and then by a thread that is held up; with no `wait` by one that tests. */
void budget_review(const struct wait *wait, int64_t now);

/* Data is withheld, and waiting will let it in. */
bool budget_may_rise(void);

/* What unexpected messages take, if data is withheld and memory is too short for more; otherwise 0. */
size_t budget_exhausted_at(void);
