/* Sessions and their process sets. A session is only a handle on the one engine, which it keeps open; groups remember
 * which session they derive from. */
#include "api/session.h"

#include "api/buffered.h"
#include "api/environment.h"
#include "api/errhandler.h"
#include "api/lifetime.h"
#include "base/memory.h"
#include "p2p/buffered.h"
#include "p2p/progress/wait.h"

#include <strings.h>

enum { PSET_WORLD, PSET_SELF, PSETS };

static const char *const pset_names[PSETS] = {"mpi://WORLD", "mpi://SELF"};
static struct table session_table;

int arg_session(MPI_Session handle, struct session **session)
{
    *session = arg_object(&session_table, abi_session_id(handle));
    return ARG_FOUND(*session, ERR_SESSION, "session", handle, MPI_SESSION_NULL);
}

struct session *session_of(const struct comm *comm)
{
    return comm->local->session ? table_find(&session_table, comm->local->session - 1) : NULL;
}

void session_blame(MPI_Session handle, int error)
{
    const struct session *session = arg_object(&session_table, abi_session_id(handle));

    if (session)
        errhandler_blame(session->errhandler, CULPRIT(session, handle), error);
}

static int thread_level_asked(MPI_Info handle, int *level)
{
    static const int levels[] = {MPI_THREAD_MULTIPLE, MPI_THREAD_SERIALIZED, MPI_THREAD_FUNNELED, MPI_THREAD_SINGLE};
    struct info *hints;

    TRY(arg_info(handle, &hints));

    const char *name = info_get(hints, "thread_level");

    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (!name || !strcmp(name, thread_level_name(levels[i]))) {
            *level = levels[i];
            return OK;
        }
    return FAIL(ERR_INFO_VALUE, "thread_level is \"%s\". Give a name such as MPI_THREAD_MULTIPLE.", name);
}

static int session_open(MPI_Info info, struct errhandler *errhandler, MPI_Session *handle)
{
    int level;

    TRY(arg_pointer(handle, "session"));
    *handle = MPI_SESSION_NULL;
    TRY(thread_level_asked(info, &level));
    TRY(lifetime_open(true));

    struct session *session = NEW(struct session);

    *session = (struct session){{table_add(&session_table, session), 1, 1}, errhandler_retain(errhandler), level, NULL};
    *handle = abi_session_handle(session->object.id);
    return OK;
}

int api_session_init(MPI_Info info, MPI_Errhandler errhandler, MPI_Session *handle)
{
    struct errhandler *handler;

    TRY(arg_errhandler_for(HANDLE_SESSION, errhandler, &handler));
    return errhandler_blame(handler, CULPRIT(session, MPI_SESSION_NULL), session_open(info, handler, handle));
}

void session_await(const struct session *session, bool (*is_awaited)(const struct request *request))
{
    for (uint32_t id = 0; id < request_table.size; id++) {
        const struct request *request = request_table.items[id];

        WAIT_UNTIL(!is_awaited(request) || session_of(comm_of(request->team)) != session);
    }
}

int api_session_finalize(struct session *session)
{
    buffered_detach(&session->send_buffer);
    session_await(session, request_is_buffered);
    session_await(session, request_is_abandoned);
    table_remove(&session_table, session->object.id);
    errhandler_release(session->errhandler);
    free(session);
    lifetime_close();
    return OK;
}

int api_session_get_info(struct session *session, MPI_Info *info_used)
{
    struct info *info = info_give(NULL, info_used);

    info_set(info, "thread_level", thread_level_name(session->thread_level));
    info_set(info, "mpi_memory_alloc_kinds", MEMORY_KINDS);
    return OK;
}

int api_session_get_num_psets(struct session *session, struct info *hints, int *count)
{
    (void)session, (void)hints;
    *count = PSETS;
    return OK;
}

int api_session_get_nth_pset(struct session *session, struct info *hints, int n, int *length, char *name)
{
    (void)session, (void)hints;
    if (n < 0 || n >= PSETS)
        return FAIL(ERR_ARG, "there is no process set %d. Pass a number from 0 to %d.", n, PSETS - 1);
    if (*length < 0)
        return FAIL(ERR_ARG, "pset_len is %d. Pass the buffer's size, or 0 to learn how much is needed.", *length);
    TRY(arg_array(name, *length, "pset_name"));
    if (*length)
        api_copy_text(name, (size_t)*length, pset_names[n]);
    *length = (int)strlen(pset_names[n]) + 1;
    return OK;
}

int arg_pset(const char *name, const struct rank_map **members)
{
    TRY(arg_pointer(name, "pset_name"));
    for (int pset = 0; pset < PSETS; pset++)
        if (!strcasecmp(name, pset_names[pset])) {
            *members = &(pset == PSET_WORLD ? comm_world : comm_self)->team.local;
            return OK;
        }
    return FAIL(ERR_ARG, "there is no process set \"%s\". Name mpi://WORLD or mpi://SELF.", name);
}

int api_session_get_pset_info(struct session *session, const char *name, MPI_Info *info)
{
    const struct rank_map *members;

    (void)session;
    TRY(arg_pset(name, &members));
    info_set_number(info_give(NULL, info), "mpi_size", members->size);
    return OK;
}

int api_group_from_session_pset(struct session *session, const char *name, MPI_Group *newgroup)
{
    const struct rank_map *members;

    *newgroup = MPI_GROUP_NULL;
    TRY(arg_pset(name, &members));

    struct group *group = group_strided(members->size, members->first, 1);

    group->session = session->object.id + 1;
    *newgroup = group_handle(group);
    return OK;
}

int api_session_create_errhandler(MPI_Session_errhandler_function *function, MPI_Errhandler *errhandler)
{
    return errhandler_create(HANDLE_SESSION, (void (*)(void))function, errhandler);
}

int api_session_set_errhandler(struct session *session, MPI_Errhandler errhandler)
{
    return errhandler_set(HANDLE_SESSION, &session->errhandler, errhandler);
}

int api_session_get_errhandler(struct session *session, MPI_Errhandler *errhandler)
{
    return errhandler_get(session->errhandler, errhandler);
}

int api_session_call_errhandler(struct session *session, int errorcode)
{
    errhandler_call(session->errhandler, CULPRIT(session, abi_session_handle(session->object.id)), errorcode,
                    "a session", "MPI_Session_call_errhandler");
    return OK;
}
