/* The memory crosses a Unix socket in the abstract namespace, which leaves nothing behind but has no permissions:
 * each end checks that the other is the same user. */
#include "transport/shm/handover.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "boot/boot.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static const char key[] = "segment";
static int own_end = -1;

struct parcel {
    struct msghdr message;
    struct iovec text;
    int id;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static void parcel_init(struct parcel *parcel)
{
    *parcel = (struct parcel){.text = {&parcel->id, sizeof parcel->id}};
    parcel->message = (struct msghdr){.msg_iov = &parcel->text,
                                      .msg_iovlen = 1,
                                      .msg_control = parcel->control,
                                      .msg_controllen = sizeof parcel->control};
}

static bool same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

static int failed(const char *action)
{
    return FAIL(ERR_OTHER, "cannot %s the node's shared memory: %s. %s", action, strerror(errno),
                error_remedy(errno, "The ranks of a node must run as one user, in one network namespace."));
}

static bool send_memory(int connection, const struct shared_memory *memory)
{
    struct parcel parcel;

    parcel_init(&parcel);

    struct cmsghdr *rights = CMSG_FIRSTHDR(&parcel.message);

    *rights = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &memory->file, sizeof(int));
    parcel.id = memory->id;
    if (memory->file < 0)
        parcel.message.msg_controllen = 0;
    return TEMP_FAILURE_RETRY(sendmsg(connection, &parcel.message, MSG_NOSIGNAL)) == sizeof parcel.id;
}

/* The call that follows makes a descriptor, and so must not block. */
static void await_input(int end)
{
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = end, .events = POLLIN}, 1, -1));
}

int handover_open(int *end)
{
    *end = AVOIDING_STDIO(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    return *end < 0 ? failed("make a socket for") : OK;
}

int handover_listen(int end, int takers, char name[HANDOVER_NAME_BYTES])
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;

    /* Binding to no name makes the kernel choose a free one, of five hexadecimal digits. */
    if (bind(end, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(end, (struct sockaddr *)&address, &size) != 0 || listen(end, takers + 1) != 0)
        return failed("offer");
    memcpy(name, address.sun_path + 1, HANDOVER_NAME_BYTES);
    return OK;
}

int handover_give(int listener, int takers, const struct shared_memory *memory)
{
    for (int served = 0; served < takers;) {
        await_input(listener);

        int connection = AVOIDING_STDIO(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

        if (connection < 0)
            return failed("offer");

        bool wanted = same_user(connection), sent = wanted && send_memory(connection, memory);
        int error = wanted && !sent ? failed("pass on") : OK;

        close(connection);
        TRY(error);
        served += sent;
    }
    return OK;
}

int handover_connect(int end, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);

    memcpy(address.sun_path + 1, name, length);
    if (TEMP_FAILURE_RETRY(connect(end, (struct sockaddr *)&address, size)) != 0)
        return failed("reach");
    errno = EACCES;
    return same_user(end) ? OK : failed("reach");
}

int handover_take(int end, struct shared_memory *memory)
{
    struct parcel parcel;

    parcel_init(&parcel);
    await_input(end);
    errno = EACCES;
    if (AVOIDING_STDIO(recvmsg(end, &parcel.message, MSG_CMSG_CLOEXEC)) != sizeof parcel.id)
        return failed("receive");
    if (parcel.message.msg_flags & MSG_CTRUNC)
        return FAIL(ERR_OTHER, "no descriptor is free for the node's shared memory. Raise ulimit -n.");
    *memory = NO_SHARED_MEMORY;
    memory->id = parcel.id;
    if (CMSG_FIRSTHDR(&parcel.message))
        memcpy(&memory->file, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof(int));
    return OK;
}

int handover_prepare(void)
{
    char name[HANDOVER_NAME_BYTES];

    if (own_end >= 0)
        close(own_end);
    if (job.local_size == 1)
        return OK;
    TRY(handover_open(&own_end));
    if (job.local_rank != 0)
        return OK;
    TRY(handover_listen(own_end, job.local_size - 1, name));
    return boot_put(key, name);
}

static int take_from_first(struct shared_memory *memory)
{
    char name[BOOT_VALUE_LIMIT];
    int giver = 0;

    while (boot_node(giver) != boot_node(job.rank))
        giver++;
    TRY(boot_get(giver, key, name));
    TRY(handover_connect(own_end, name));
    return handover_take(own_end, memory);
}

int handover_memory(struct shared_memory *memory)
{
    if (job.local_size == 1)
        return OK;

    int error = job.local_rank == 0 ? handover_give(own_end, job.local_size - 1, memory) : take_from_first(memory);

    close(own_end);
    return error;
}
