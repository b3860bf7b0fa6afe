/* Ports, published names, and connecting groups that share no communicator. */
#include "api/dynamic.h"

#include "api/args.h"
#include "api/lifetime.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/memory.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/children.h"
#include "boot/names.h"
#include "comm/port.h"

#include <sys/socket.h>

_Static_assert(PORT_NAME_LIMIT <= MPI_MAX_PORT_NAME, "a port's name fits the user's buffer");

int arg_rooted(const struct comm *comm, int root)
{
    TRY(arg_intra(comm));
    if (root < 0 || root >= comm->team.local.size)
        return FAIL(ERR_ROOT, "the root %d is no rank of %s. Pass one from 0 to %d.", root, comm_label(comm),
                    comm->team.local.size - 1);
    return lifetime_await_peers();
}

static int arg_port(const char *name, MPI_Info info, struct info **hints)
{
    TRY(arg_info(info, hints));
    return arg_pointer(name, "port_name");
}

int api_open_port(MPI_Info info, char *name)
{
    struct info *hints;

    TRY(arg_port(name, info, &hints));
    return port_open(name);
}

int api_close_port(const char *name)
{
    TRY(arg_pointer(name, "port_name"));
    return port_close(name);
}

int port_join(struct comm *comm, int root, int error, int socket, struct comm **result)
{
    error = comm_join(comm, root, &(struct bridge){.error = error, .socket = socket}, result);
    descriptor_close(&socket);
    return error;
}

static int root_accept(const char *name, MPI_Info info, int *socket)
{
    struct info *hints;

    TRY(arg_port(name, info, &hints));
    return port_accept(name, 0, socket);
}

static int root_connect(const char *name, MPI_Info info, int *socket)
{
    const double most_seconds = 1e9;
    struct info *hints;
    char *end;

    TRY(arg_port(name, info, &hints));

    const char *asked = info_get(hints, "timeout");
    double seconds = asked ? strtod(asked, &end) : (double)settings.connect_timeout;

    if (asked && (end == asked || end[strspn(end, " ")] || !(seconds >= 0 && seconds <= most_seconds)))
        return FAIL(ERR_INFO_VALUE, "timeout is \"%s\". Give a number of seconds, or 0 for no limit.", asked);
    return port_connect(name, (int64_t)(seconds * SECOND), socket);
}

static int groups_connect(int (*root_reach)(const char *, MPI_Info, int *), const char *name, MPI_Info info, int root,
                          struct comm *comm, struct comm **made)
{
    int socket = -1;

    TRY(arg_rooted(comm, root));

    int error = comm->team.rank == root ? root_reach(name, info, &socket) : OK;

    return port_join(comm, root, error, socket, made);
}

int api_comm_accept(const char *name, MPI_Info info, int root, struct comm *comm, struct comm **made)
{
    return groups_connect(root_accept, name, info, root, comm, made);
}

int api_comm_connect(const char *name, MPI_Info info, int root, struct comm *comm, struct comm **made)
{
    return groups_connect(root_connect, name, info, root, comm, made);
}

int api_comm_join(int socket, struct comm **made)
{
    int type = 0;

    if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) || type != SOCK_STREAM)
        return FAIL(ERR_ARG, "the descriptor %d is no stream socket. Pass one that is connected to the other process.",
                    socket);
    TRY(lifetime_await_peers());
    return comm_join(comm_self, 0, &(struct bridge){.socket = socket}, made);
}

int parent_join(void)
{
    char *name = boot_take_parent_port();
    int socket = -1;

    if (!name)
        return OK;

    int error = lifetime_await_peers();
    bool has_met = !error;

    if (has_met && comm_world->team.rank == 0 && !job.absent_count)
        error = port_connect(name, 0, &socket);
    free(name);
    if (!has_met)
        return error;
    TRY(group_check_present(comm_world->local));
    error = port_join(comm_world, 0, error, socket, &comm_parent);
    if (error)
        return FAIL(error, "cannot join the job that spawned this one: %s", error_explanation());
    comm_parent->name = memory_string("MPI_COMM_PARENT");
    return OK;
}

int api_comm_get_parent(struct comm **parent)
{
    *parent = comm_parent;
    return OK;
}

static int arg_service(const char *service, MPI_Info info, const char *port)
{
    struct info *hints;

    TRY(arg_pointer(service, "service_name"));
    return arg_port(port, info, &hints);
}

int api_publish_name(const char *service, MPI_Info info, const char *port)
{
    TRY(arg_service(service, info, port));
    if (strlen(port) >= MPI_MAX_PORT_NAME)
        return FAIL(ERR_PORT, "the port name is longer than MPI_MAX_PORT_NAME. Pass what MPI_Open_port gave.");
    return name_publish(service, port);
}

int api_unpublish_name(const char *service, MPI_Info info, const char *port)
{
    TRY(arg_service(service, info, port));
    return name_unpublish(service, port);
}

int api_lookup_name(const char *service, MPI_Info info, char *port)
{
    TRY(arg_service(service, info, port));
    return name_look_up(service, port, MPI_MAX_PORT_NAME);
}
