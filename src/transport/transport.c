/* Which transport serves which peer, and polling them together. */
#include "transport/transport.h"

#include "base/error.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "transport/agreement.h"
#include "transport/choice.h"
#include "transport/ofi/fabric.h"
#include "transport/presence.h"
#include "transport/remote.h"
#include "transport/shm/handover.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Beside shared memory, an idle network is polled only this often: its system call would slow every message. */
enum { TURNS_BETWEEN_NETWORK_POLLS = 16 };

struct transports transports;
const struct network *network;

static bool needs_network;
static pid_t owner; /* of the network, which a forked child must leave alone */

int transport_prepare(void)
{
    if (job.node_count > 1 && !setting_allows(TRANSPORT_TCP) && !setting_allows(TRANSPORT_OFI))
        return FAIL(ERR_OTHER,
                    "the job spans %d nodes, and GODWIT_TRANSPORT leaves no way between them. Add tcp to it.",
                    job.node_count);
    needs_network =
        job.node_count > 1 || (job.size > 1 && !setting_allows(TRANSPORT_SHM)) || settings.matching == MATCHING_FABRIC;
    transports.shared_memory_peers = job.local_size > 1 && setting_allows(TRANSPORT_SHM);
    if (transports.shared_memory_peers && settings.single_copy == SETTING_ON)
        single_copies_admit();
    if (needs_network)
        TRY(network_propose());
    TRY(handover_prepare());
    return job.size > 1 ? agreement_publish() : OK;
}

static void network_close_at_exit(void)
{
    if (getpid() == owner && LOAD(own_mailbox->closed))
        network->close();
}

static int network_start(const struct frame_sink *sink)
{
    TRY(presence_open_sockets());
    connections_open(sink);
    /* A job that this one spawns must not choose otherwise for being smaller. */
    if (network == &fabric_network)
        settings.ofi_provider = fabric.names;
    owner = getpid();
    atexit(network_close_at_exit);
    return OK;
}

int transport_open_alone(void)
{
    TRY(segment_open_alone());
    shm_open_routes();
    shm_open_inlets();
    return OK;
}

int transport_open(const struct frame_sink *sink)
{
    if (job.size > 1 && boot_drop_absent()) {
        /* Others may have to take the parts of the first ranks. */
        TRY(network_publish_proposal());
        TRY(handover_prepare());
        TRY(agreement_publish());
        TRY(boot_fence());
    }
    TRY(agreement_check());
    TRY(network_decide());
    TRY(segment_open());
    shm_open_routes();
    shm_open_inlets();
    if (needs_network)
        TRY(network_start(sink));
    transports.networked = needs_network;
    segment_await_others();

    const char *key = network == &fabric_network ? FABRIC_BUSINESS_CARD_KEY : TCP_BUSINESS_CARD_KEY;

    return boot_settle(transports.networked ? key : NULL, segment_at(geometry.archive_at));
}

int transport_open_to_other_jobs(const struct frame_sink *sink)
{
    if (!setting_allows(TRANSPORT_TCP) && !setting_allows(TRANSPORT_OFI))
        return FAIL(ERR_OTHER, "GODWIT_TRANSPORT leaves no way between jobs. Add tcp to it.");
    transports.meets_other_jobs = true;
    TRY(network_propose());
    /* A thread that sleeps on the futex would not hear its doorbell once that has a socket. */
    presence_wake_self();
    TRY(network_start(sink));
    transports.networked = true;
    return OK;
}

int transport_write_business_card(char card[BOOT_VALUE_LIMIT])
{
    size_t length = (size_t)sprintf(card, "%s,", network->name);

    transports.meets_other_jobs = true;
    return network->write_business_card(card + length, BOOT_VALUE_LIMIT - length);
}

int transport_check_business_card(const char *card)
{
    size_t length = strcspn(card, ",");

    if (card[length] && length == strlen(network->name) && !memcmp(card, network->name, length))
        return OK;
    return FAIL(ERR_OTHER,
                "this job's network is %s, and the other's is %.*s. Give both the same GODWIT_TRANSPORT and "
                "GODWIT_OFI_PROVIDER.",
                network->name, (int)length, card);
}

void transport_set_closed(bool closed)
{
    STORE(own_mailbox->closed, closed);
    if (!closed)
        transport_resume(0, job.size);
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
    if (process == job.rank || (transports.shared_memory_peers && boot_node(process) == boot_node(job.rank))) {
        shm_route_open(route, process);
        return;
    }
    /* A provider may need its sender to poll until the end of a message, so on a fabric the FIN covers it all. */
    *route = (struct route){
        .can = {.coalesce = true,
                .send_in_place = true,
                .piece_limit = FRAME_BODY_LIMIT,
                .pipelined_limit = network->copies ? 256 << 10 : 0,
                .expected_limit = network->copies ? PIPELINED_MOST : 0,
                .remote_limit = remote_is_offered() ? (uint32_t)fabric.rails[fabric_last_rail()].remote_limit : 0,
                .copied_tail_limit = network->copies ? 384 << 10 : 0},
        .connection = connection_to(process)};
}
