/* A window's life. */
#include "rma/window.h"

#include "base/memory.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "comm/errhandler.h"
#include "comm/join.h"
#include "rma/mapping.h"
#include "rma/origin.h"
#include "rma/regions.h"
#include "rma/remote.h"
#include "rma/server.h"

#include <limits.h>

struct table window_table;

struct peer *peer_new(struct window *window, int rank)
{
    struct peer *peer = window->peers[rank] = NEW(struct peer);

    peer->rank = rank;
    peer->window = window;
    list_init(&peer->pending_ops);
    list_init(&peer->unflushed);
    list_init(&peer->locked);
    list_init(&peer->parked);
    list_init(&peer->resumable);
    list_init(&peer->claiming);
    list_init(&peer->bypass_retry.node);
    return peer;
}

static void window_destroy(struct window *window)
{
    remote_close(window);
    mapping_close(window);
    for (int rank = 0; rank < window->size; rank++) {
        if (window->peers[rank])
            list_remove(&window->peers[rank]->bypass_retry.node);
        free(window->peers[rank]);
    }
    comm_free(window->comm);
    free(window->peers);
    regions_free(window->regions);
    free(window);
}

int window_create(struct comm *parent, const struct window_plan *plan, struct window **result)
{
    struct comm *comm;

    TRY(comm_dup(parent, &comm));
    comm->team.object.handles = 0;
    errhandler_release(comm->errhandler);
    comm->errhandler = errhandler_retain(&errhandler_fatal);

    struct window *window = NEW(struct window);

    window->comm = comm;
    window->size = comm->team.local.size;
    window->flavor = plan->flavor;
    window->attribute_unit = (int)MIN(plan->unit, INT_MAX);
    window->peers = memory_zeroed(window->size, sizeof(struct peer *));
    window->self = peer_new(window, comm->team.rank);
    list_init(&window->locked);
    list_init(&window->pending_ops);
    list_init(&window->unflushed);
    list_init(&window->readers);
    list_init(&window->writers);
    list_init(&window->resumable);

    int error = mapping_open(window, plan);

    if (!error)
        error = remote_open(window);
    if (error) {
        window_destroy(window);
        return error;
    }
    window->object = (struct object){table_add(&window_table, window), .references = 1, .handles = 1};
    comm->window = window->object.id + 1;
    server_open(window);
    *result = window;
    return OK;
}

int window_free(struct window *window)
{
    origin_await_all(window);
    TRY(coll_barrier(&window->comm->team));
    /* The last unlock that was served may have sent word to a neighbour, whose server must still be there. */
    WAIT_UNTIL(!window->serving);
    if (window->flavor == FLAVOR_ALLOCATE || window->flavor == FLAVOR_SHARED)
        TRY(coll_barrier(&window->comm->team));
    server_close(window);
    comm_leave_jobs(window->comm);
    table_remove(&window_table, window->object.id);
    window_destroy(window);
    return OK;
}
