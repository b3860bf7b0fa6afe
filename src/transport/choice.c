#include "transport/choice.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "transport/ofi/devices.h"
#include "transport/ofi/fabric.h"
#include "transport/stream/network.h"

#include <string.h>

static const char provider_key[] = "rdma", verdict_key[] = "network", none[] = "none";

static bool undecided, has_fabric;
static char why_not[512];

/* Mostly every rank fails alike, and one message is enough. */
static int fail_in_turn(int error)
{
    if (error)
        boot_await_turn_to_fail(-1);
    return error;
}

int network_propose(void)
{
    if (fabric_named()) {
        if (!setting_allows(TRANSPORT_OFI))
            return fail_in_turn(FAIL(
                ERR_ARG, "GODWIT_MATCHING=fabric needs a fabric, and GODWIT_TRANSPORT rules that out. Add ofi to it."));
        network = &fabric_network;
        return fail_in_turn(network->listen());
    }
    network = &tcp_network;
    TRY(network->listen());
    undecided = job.node_count > 1 && setting_allows(TRANSPORT_OFI);
    if (undecided && devices_survey(NULL).ports) {
        has_fabric = fabric_network.listen() == OK;
        snprintf(why_not, sizeof why_not, "%s", has_fabric ? "" : error_explanation());
    }
    return network_publish_proposal();
}

int network_publish_proposal(void)
{
    return undecided && !job.local_rank ? boot_put(provider_key, has_fabric ? fabric.label : none) : OK;
}

/* Sets `differs` to the first rank of a node that proposes something else, or leaves it. */
static int proposals_compare(const char *own, char provider[BOOT_VALUE_LIMIT], int *differs)
{
    bool *heard = memory_zeroed((size_t)job.node_count, sizeof *heard);
    int error = OK;

    for (int rank = job.rank; rank < job.size && !error && *differs < 0; rank++) {
        if (boot_node(rank) == NODE_ABSENT || heard[boot_node(rank)])
            continue;
        heard[boot_node(rank)] = true;
        error = boot_get(rank, provider_key, provider);
        if (!error && strcmp(provider, own) != 0)
            *differs = rank;
    }
    free(heard);
    return error;
}

static int give_verdict(const char *own)
{
    char provider[BOOT_VALUE_LIMIT];
    int differs = -1;

    TRY(proposals_compare(own, provider, &differs));
    if (differs >= 0)
        error_report("the job uses TCP, since the RDMA provider is %s here and %s on the node of rank %d. Run "
                     "godwit-info there to see why, or set GODWIT_TRANSPORT=shm,tcp.",
                     own, provider, differs);
    return boot_put(verdict_key, differs < 0 ? own : none);
}

int network_decide(void)
{
    char choice[BOOT_VALUE_LIMIT];
    int first = boot_first_rank();

    if (!undecided)
        return OK;
    TRY(boot_get(first, provider_key, choice));
    if (strcmp(choice, none) != 0) {
        if (job.rank == first)
            TRY(give_verdict(choice));
        TRY(boot_fence());
        TRY(boot_get(first, verdict_key, choice));
    } else if (job.rank == first && *why_not) {
        error_report("the job uses TCP, since %s", why_not);
    }
    if (strcmp(choice, none) == 0) {
        if (has_fabric)
            fabric_network.close();
        return OK;
    }
    network = &fabric_network;
    tcp_network.close();
    return has_fabric ? OK : FAIL(ERR_OTHER, "the job uses %s, but for this rank %s", choice, why_not);
}
