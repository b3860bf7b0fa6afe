/* Transports move frames between processes, reliably and in order: shared memory inside a node, and a network between
 * nodes. Every process has a mailbox in its node's segment, if only for messages to itself and to sleep on. */
#pragma once

#include "boot/boot.h"
#include "transport/shm/shm.h"

extern struct transports {
    atomic_bool networked; /* it may become so late, while another thread sleeps */
    bool shared_memory_peers;
    bool meets_other_jobs;
    bool sweep_due;
    int turns_to_network;
    atomic_uint network_polls; /* a count that the helper reads */
} transports;

/* Before and after the job's first fence. */
int transport_prepare(void);
int transport_open(const struct frame_sink *sink);

/* Between those two, lets the process send to itself. The frames must all be taken before transport_open, and the
 * route opened again after it. */
int transport_open_alone(void);

/* Opens the network in a job that has needed none so far. The helper must not be running. */
int transport_open_network(const struct frame_sink *sink);

/* The kind of network, a comma, and how a process of another job reaches this one. */
int transport_write_card(char card[BOOT_VALUE_LIMIT]);
int transport_check_card(const char *card);

/* Tells the node whether MPI is closed here. The transports themselves last until exit, since it may be opened again,
 * and by some ranks only. */
void transport_set_closed(bool closed);

bool transport_poll_network(void);

/* Hands over a bounded number of arrived frames; false if there was none. `deliver` is the sink's. */
INLINE bool transport_poll(frame_handler *deliver)
{
    bool arrived = shm_poll(deliver);

    return UNLIKELY(LOAD(transports.networked)) && --transports.turns_to_network < 0
               ? transport_poll_network() || arrived
               : arrived;
}

/* Polls skip descriptors that have been idle. After this the next one looks at all. */
static inline void transport_look_everywhere(void)
{
    transports.turns_to_network = 0;
    transports.sweep_due = true;
}
