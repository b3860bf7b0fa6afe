/* Copies straight between two address spaces. They are slower than two cores working through a ring, but need
 * nothing of the peer. Containers often refuse them, so each route is probed once. */
#include "transport/shm/shm.h"

#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

typedef ssize_t copy_call(pid_t, const struct iovec *, unsigned long, const struct iovec *, unsigned long,
                          unsigned long);

void single_copies_admit(void)
{
    /* This admits the parent's descendants. Without Yama it fails, and is not needed. */
    prctl(PR_SET_PTRACER, getppid());
}

static bool copy_all(copy_call *call, pid_t pid, void *local, uint64_t remote, size_t bytes)
{
    /* One call moves less than 2 GiB. */
    for (size_t done = 0; done < bytes;) {
        struct iovec here = {(char *)local + done, bytes - done};
        struct iovec there = {(void *)(uintptr_t)(remote + done), bytes - done};
        ssize_t moved = call(pid, &here, 1, &there, 1, 0);

        if (moved <= 0)
            return false;
        done += (size_t)moved;
    }
    return true;
}

/* From another PID namespace, the peer's number may name some other process. */
static bool pid_names_peer(const struct mailbox *mailbox)
{
    uint64_t token = 0;

    return copy_all(process_vm_readv, mailbox->pid, &token, mailbox->token_address, sizeof token) &&
           token == mailbox->token;
}

static bool copy(copy_call *call, struct route *route, void *local, uint64_t remote, size_t bytes)
{
    bool copied = (route->reach == REACH_WORKS || (route->reach == REACH_UNKNOWN && pid_names_peer(route->mailbox))) &&
                  copy_all(call, route->mailbox->pid, local, remote, bytes);

    route->reach = copied ? REACH_WORKS : REACH_REFUSED;
    return copied;
}

bool route_read(struct route *route, void *to, uint64_t from, size_t bytes)
{
    return copy(process_vm_readv, route, to, from, bytes);
}

bool route_write(struct route *route, uint64_t to, const void *from, size_t bytes)
{
    return copy(process_vm_writev, route, (void *)from, to, bytes);
}
