/* The budget for unexpected messages. Past it, each sender that adds to them is throttled: it withholds its data, and
 * sends only RTS frames, until half the budget is free. progress/stall.h keeps that from being a deadlock. */
#pragma once

#include "base/settings.h"
#include "p2p/wire/link.h"

extern struct budget {
    int64_t spent;
    int64_t rise; /* above the setting, until half of that is free */
    uint64_t resumptions;
} budget;

static inline bool budget_is_overrun(void)
{
    return budget.spent > settings.unexpected_limit + budget.rise;
}

/* For memory that a message from that link now takes, or has given back. */
void budget_spend(struct link *link, size_t bytes);
void budget_refund(size_t bytes);

void budget_resume_senders(void);
