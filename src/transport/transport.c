/* Which transport serves which peer, and polling them together. */
#include "transport/transport.h"

#include "base/error.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "transport/handover.h"
#include "transport/presence.h"

#include <stdlib.h>
#include <unistd.h>

/* Beside shared memory, an idle network is polled only this often: its system call would slow every message. */
enum { TURNS_BETWEEN_NETWORK_POLLS = 16 };

struct transports transports;
const struct network *network;

static pid_t owner; /* of the network, which a forked child must leave alone */

int transport_prepare(void)
{
    if (job.node_count > 1 && !setting_allows(TRANSPORT_TCP))
        return FAIL(ERR_OTHER,
                    "the job spans %d nodes, and GODWIT_TRANSPORT leaves no way between them. Add tcp to it.",
                    job.node_count);
    transports.networked = job.node_count > 1 || (job.size > 1 && !setting_allows(TRANSPORT_SHM));
    transports.shared_memory_peers = job.local_size > 1 && setting_allows(TRANSPORT_SHM);
    if (transports.shared_memory_peers && settings.single_copy == SETTING_ON)
        single_copies_admit();
    network = transports.networked ? &tcp_network : NULL;
    if (network)
        TRY(network->listen());
    return handover_prepare();
}

static void network_close_at_exit(void)
{
    if (getpid() == owner && LOAD(own_mailbox->closed))
        network->close();
}

int transport_open(const struct frame_sink *sink)
{
    TRY(segment_open());
    if (transports.networked) {
        TRY(presence_open_sockets());
        connections_open(sink);
        owner = getpid();
        if (network->close)
            atexit(network_close_at_exit);
    }
    segment_await_others();
    shm_open_inlets();
    return OK;
}

void transport_set_closed(bool closed)
{
    STORE(own_mailbox->closed, closed);
    if (!closed)
        connections_resume(0, job.size);
}

OUT_OF_LINE bool transport_poll_network(void)
{
    STORE(transports.network_polls, LOAD(transports.network_polls) + 1);

    bool sweep = transports.sweep_due;

    transports.sweep_due = false;

    bool happened = network->poll(sweep);

    transports.turns_to_network = happened || !transports.shared_memory_peers ? 0 : TURNS_BETWEEN_NETWORK_POLLS;
    return happened;
}

void route_open(struct route *route, int process)
{
    if (process == job.rank || (transports.shared_memory_peers && boot_node(process) == boot_node(job.rank)))
        shm_route_open(route, process);
    else
        *route = (struct route){.connection = connection_to(process), .reach = REACH_REFUSED};
}
