/* Preloaded, it makes a software provider treat memory as verbs does on a recent kernel: what cannot be written, or is
 * a shared mapping of a file, can be neither registered nor used for a long message. */
#include <dlfcn.h>
#include <errno.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))
#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libfabric.so.1", RTLD_NOW), #name))

enum { LONG_MESSAGE = 128 << 10 };

static struct {
    struct fi_ops_fabric fabric;
    struct fi_ops_domain domain;
    struct fi_ops_mr memory;
    struct fi_ops_tagged tagged;
} real, own;

static bool can_pin(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096], *rest = line;

    while (fgets(line, sizeof line, maps) &&
           !(strtoul(line, &rest, 16) <= (uintptr_t)address && (uintptr_t)address < strtoul(rest + 1, &rest, 16)))
        ;
    fclose(maps);
    return rest[2] == 'w' && rest[4] == 'p';
}

static bool can_move(const struct fi_msg_tagged *message)
{
    return message->msg_iov->iov_len <= LONG_MESSAGE || can_pin(message->msg_iov->iov_base);
}

static ssize_t send_message(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags)
{
    return can_move(message) ? real.tagged.sendmsg(endpoint, message, flags) : -EFAULT;
}

/* rxm finds this out only when the message has come, and it is then lost. */
static ssize_t receive_message(struct fid_ep *endpoint, const struct fi_msg_tagged *message, uint64_t flags)
{
    return can_move(message) ? real.tagged.recvmsg(endpoint, message, flags) : -EIO;
}

static int register_memory(struct fid *domain, const void *buffer, size_t bytes, uint64_t access, uint64_t offset,
                           uint64_t key, uint64_t flags, struct fid_mr **region, void *context)
{
    return can_pin(buffer) ? real.memory.reg(domain, buffer, bytes, access, offset, key, flags, region, context)
                           : -EFAULT;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **endpoint, void *context)
{
    int code = real.domain.endpoint(domain, info, endpoint, context);

    own.tagged = real.tagged = *(*endpoint)->tagged;
    own.tagged.sendmsg = send_message;
    own.tagged.recvmsg = receive_message;
    (*endpoint)->tagged = &own.tagged;
    info->domain_attr->mr_mode |= FI_MR_ALLOCATED;
    return code;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context)
{
    int code = real.fabric.domain(fabric, info, domain, context);

    own.domain = real.domain = *(*domain)->ops;
    own.memory = real.memory = *(*domain)->mr;
    own.domain.endpoint = open_endpoint;
    own.memory.reg = register_memory;
    (*domain)->ops = &own.domain;
    (*domain)->mr = &own.memory;
    return code;
}

/* rxm opens the provider below it through this too. */
EXPORTED int fi_fabric(struct fi_fabric_attr *attributes, struct fid_fabric **fabric, void *context)
{
    static int calls;
    bool is_outermost = !calls++;
    int code = REAL(fi_fabric)(attributes, fabric, context);

    if (is_outermost) {
        own.fabric = real.fabric = *(*fabric)->ops;
        own.fabric.domain = open_domain;
        (*fabric)->ops = &own.fabric;
    }
    return code;
}
