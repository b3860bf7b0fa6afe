#include "cmd/mpiexec/blame.h"

#include "base/clock.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/ending.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/server.h"
#include "cmd/mpiexec/tree.h"

/* For a host that does not answer. */
static const int64_t patience = 2 * (int64_t)SECOND;

static void announce(enum message_kind kind, int rank, int blamed)
{
    struct message message = {kind, rank, .number = blamed};

    tree_send(message);
    blame_handle(&message);
}

/* A dying process closes its sockets before its parent hears of the death. */
static bool is_dying(int rank)
{
    const struct client *client = &clients[rank];

    server_collect(rank);
    return client->state > CLIENT_CLOSED ||
           (client->state == CLIENT_OPEN && (client->lost_time || process_is_exiting(client->opener_pid)));
}

void blame_handle(const struct message *message)
{
    static bool has_given_turn;
    int rank = message->subject,
        blamed = (unsigned)message->number < (unsigned)placement.ranks ? message->number : rank;

    if (message->kind == MESSAGE_BLAME && clients[blamed].rank_pid && !is_dying(blamed)) {
        announce(MESSAGE_CLEARED, rank, blamed);
    } else if (message->kind == MESSAGE_CLEARED && tree_is_root() && !has_given_turn) {
        has_given_turn = true;
        announce(MESSAGE_TURN, rank, blamed);
    } else if (message->kind == MESSAGE_TURN) {
        clients[rank].turn_time = 0;
    }
}

void blame_advance(void)
{
    for (int i = 0; i < placement.own_count; i++) {
        int rank = placement.own_ranks[i];
        struct client *client = &clients[rank];

        if (client->turn == TURN_WANTED && !job_is_ending()) {
            client->turn = TURN_ASKED_FOR;
            client->turn_time = clock_now() + patience;
            announce(MESSAGE_BLAME, rank, client->blamed);
        }
        if (client->turn != TURN_UNWANTED && (job_is_ending() ? job_winds_up() : loop_due(client->turn_time)))
            server_give_turn(rank, job_winds_up());
    }
}
