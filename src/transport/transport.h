/* Transports move frames between processes, reliably and in order: shared memory inside a node, and a network between
 * nodes. Every process has a mailbox in its node's segment, if only for messages to itself and to sleep on. */
#pragma once

#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/shm.h"

/* It belongs to this folder, and is here for the inline functions below. */
extern struct transports {
    atomic_bool networked; /* it may become so late, while another thread sleeps */
    bool shared_memory_peers;
    bool meets_other_jobs;
    bool sweep_due;
    atomic_bool descriptor_is_forced;
    int turns_to_network;
    atomic_uint network_polls;
} transports;

/* Before and after the job's first fence. The second refuses ranks whose settings do not agree. */
int transport_prepare(void);
int transport_open(const struct frame_sink *sink);

/* Between those two, lets the process send to itself. The frames must all be taken before transport_open, and the
 * route opened again after it. */
int transport_open_alone(void);

/* Opens the network in a job that has needed none so far. The progress thread must not be running. */
int transport_open_to_other_jobs(const struct frame_sink *sink);

/* The kind of network, a comma, and how a process of another job reaches this one. */
int transport_write_business_card(char card[BOOT_VALUE_LIMIT]);
int transport_check_business_card(const char *card);

/* Tells the node whether MPI is closed here. The transports themselves last until exit, since it may be opened again,
 * and by some ranks only. */
void transport_set_closed(bool closed);

/* Takes leave of the processes from `first` to before `end`, which may then vanish without being missed. Call it
 * between polls until it returns true. The second undoes that. */
bool transport_leave(int first, int end);
void transport_resume(int first, int end);

/* Some peers cannot ring this process's progress thread, which must watch the descriptor instead. That is readable
 * whenever a poll has something to do, provided that the last one looked everywhere and found nothing. */
static inline bool transport_needs_watching(void)
{
    return LOAD(transports.networked);
}

static inline int transport_descriptor(void)
{
    return network->descriptor();
}

/* It is readable whether or not anything has come, until two polls in a row have looked everywhere and found nothing.
 * Any thread may ask. */
static inline bool transport_descriptor_is_forced(void)
{
    return LOAD(transports.descriptor_is_forced);
}

/* How often a poll has looked at what lies behind the descriptor. Any thread may ask. */
static inline unsigned transport_polls(void)
{
    return LOAD(transports.network_polls);
}

/* Some peers can ring it, and it them. */
static inline bool transport_has_node_peers(void)
{
    return transports.shared_memory_peers;
}

bool transport_poll_network(void);

/* Hands over a bounded number of arrived frames; false if there was none. `deliver` is the sink's. */
INLINE bool transport_poll(frame_handler *deliver)
{
    bool arrived = shm_poll(deliver);

    return UNLIKELY(LOAD(transports.networked)) && --transports.turns_to_network < 0
               ? transport_poll_network() || arrived
               : arrived;
}

/* After other ranks have had a turn on this core. */
static inline void transport_expect_frames(void)
{
    shm_prefetch_frames();
}

/* Polls skip descriptors that have been idle. After this the next one looks at all. */
static inline void transport_look_everywhere(void)
{
    transports.turns_to_network = 0;
    transports.sweep_due = true;
}
