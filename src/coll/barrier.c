/* Barriers. */
#include "coll/algorithm.h"

/* log P rounds, after each of which a rank has heard of twice as many. */
void barrier_dissemination(struct sched *s, const struct coll_args *args)
{
    struct buffer nothing = buffer_of_bytes(NULL, 0);

    (void)args;
    for (int distance = 1; distance < s->size; distance *= 2) {
        if (distance > 1)
            sched_wait(s);
        sched_send(s, nothing, rank_after(s, distance));
        sched_recv(s, nothing, rank_after(s, -distance));
    }
}

static void signal_others(struct sched *s, void (*transfer)(struct sched *s, struct buffer data, int peer))
{
    for (int distance = 1; distance < s->size; distance++)
        transfer(s, buffer_of_bytes(NULL, 0), rank_after(s, distance));
}

/* One round of P - 1 messages from each rank. */
void barrier_flat(struct sched *s, const struct coll_args *args)
{
    (void)args;
    signal_others(s, sched_send);
    signal_others(s, sched_recv);
}

/* Two rounds of P - 1 messages in all: to rank 0, and back. */
void barrier_rooted(struct sched *s, const struct coll_args *args)
{
    (void)args;
    if (s->rank == 0) {
        signal_others(s, sched_recv);
        sched_wait(s);
        signal_others(s, sched_send);
    } else {
        sched_send(s, buffer_of_bytes(NULL, 0), 0);
        sched_recv(s, buffer_of_bytes(NULL, 0), 0);
    }
}
