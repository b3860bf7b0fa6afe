/* Exchanges a message over UD, and prints the device and the GID that each rank sends from, and the TCP ports on which
 * it listens. Started with no launcher, it spawns its peer. */
#include "../mpi/check.h"

#include <arpa/inet.h>
#include <dlfcn.h>

#define VERBS(type, name) ((__typeof__(type) *)dlsym(dlopen("libibverbs.so.1", RTLD_NOW), name))

/* How three structures of libibverbs begin, so that its headers are not needed. */
struct protection_domain {
    struct {
        void *device;
    } * context;
};

struct route {
    uint8_t destination[16];
    uint32_t flow_label;
    uint8_t source_index;
};

/* libfabric calls this for each peer. */
__attribute__((visibility("default"))) void *ibv_create_ah(struct protection_domain *domain, struct route *route);

void *ibv_create_ah(struct protection_domain *domain, struct route *route)
{
    char text[INET6_ADDRSTRLEN];
    uint64_t gid[2];

    CHECK(!VERBS(int(void *, uint8_t, int, void *), "ibv_query_gid")(domain->context, 1, route->source_index, gid));
    printf("%s %s\n", VERBS(const char *(void *), "ibv_get_device_name")(domain->context->device),
           inet_ntop(AF_INET6, gid, text, sizeof text));
    return VERBS(ibv_create_ah, "ibv_create_ah")(domain, route);
}

static void listeners_print(void)
{
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_in6 own = {0};
        int listens = 0;

        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
        if (listens && own.sin6_family != AF_UNIX)
            printf("listens on %d\n", ntohs(own.sin6_port));
    }
}

int main(int count, char **arguments)
{
    MPI_Comm other;
    int sum = 0;

    CHECK(count == 1);
    test_open(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&other);
    if (size == 1 && other == MPI_COMM_NULL)
        MPI_Comm_spawn(arguments[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Allreduce(&(int){7}, &sum, 1, MPI_INT, MPI_SUM, size == 1 ? other : WORLD);
    CHECK_EQUAL(sum, 7 * size);
    listeners_print();
    fflush(stdout);
    if (size == 1)
        MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
