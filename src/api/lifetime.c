#include "api/lifetime.h"

#include "api/dynamic.h"
#include "api/entry.h"
#include "base/audit.h"
#include "boot/children.h"
#include "boot/names.h"
#include "coll/coll.h"
#include "comm/answer.h"
#include "comm/port.h"
#include "io/worker.h"
#include "p2p/engine.h"
#include "transport/presence.h"

#include <pthread.h>

_Atomic enum api_phase api_phase;

/* Opening and closing wait, and so let other threads into the engine. This keeps them from doing the same meanwhile. */
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int openings;

static void turn_take(void)
{
    if (pthread_mutex_trylock(&turn) == 0)
        return;
    engine_unlock();
    pthread_mutex_lock(&turn);
    lock_enter();
}

static int all_open(void)
{
    TRY(audit_check_alone());
    audit_withdraw();
    datatype_open();
    TRY(engine_open());
    TRY(coll_open());
    comm_open();
    answers_open();
    children_await_at_exit(false);
    TRY(parent_join());
    api_phase = API_OPEN;
    return OK;
}

int lifetime_await_peers(void)
{
    TRY(engine_await_peers());
    /* It may have been made before the node's ranks were known. */
    comm_world->team.oversubscribed = node_is_oversubscribed();
    return OK;
}

int lifetime_open(bool by_session)
{
    turn_take();
    job.by_session = by_session;

    int error = openings ? OK : all_open();

    openings += !error;
    threads_take_turns = false;
    pthread_mutex_unlock(&turn);
    return error;
}

void lifetime_close(void)
{
    turn_take();
    if (!--openings) {
        names_withdraw();
        ports_close();
        worker_await();
        engine_close();
        children_await_at_exit(true);
        api_phase = API_CLOSED;
    }
    pthread_mutex_unlock(&turn);
}

bool lifetime_is_shared(void)
{
    return openings > 1;
}
