/* Listening, and answering callers. A caller costs a descriptor and a few bytes until its hello is in, and nothing
 * waits for it, so strangers cannot stall the job. */
#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "boot/jobs.h"
#include "transport/stream/network.h"
#include "transport/tcp/business_card.h"
#include "transport/tcp/dial.h"
#include "transport/transport.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* How many callers may wait beyond the job's own ranks, before the oldest is dropped. */
enum { STRANGER_LIMIT = 64 };

enum { PORT_LIMIT = 65535 };

static struct business_card own_card;
static struct list callers = LIST_INIT(callers);
static int caller_count;

static int caller_forget(struct caller *caller)
{
    caller_count--;
    return caller_release(caller);
}

static void drop_oldest_caller(void)
{
    close(caller_forget(CONTAINER_OF(callers.next, struct caller, node)));
}

/* If both have sent a hello, the earlier process's connection stands. */
static bool is_welcome(const struct peer *peer)
{
    return peer->state < PEER_OPEN && !(dial_committed(peer) && process_precedes(job.rank, peer->connection.process));
}

static void caller_ready(struct watch *socket)
{
    struct caller *caller = CONTAINER_OF(socket, struct caller, socket);
    int cause = caller_read(caller, sizeof caller->received);

    if (cause == EAGAIN)
        return;

    int process = cause ? -1 : hello_caller(&caller->received, &own_card.credentials, job.rank, job.size);
    struct peer *peer = process < 0 ? NULL : peer_of(connection_to(process));
    char verdict = peer && is_welcome(peer) ? VERDICT_WELCOME : VERDICT_YIELD;

    if (peer && peer->state != PEER_GONE && caller_write(caller, &verdict, 1) == OK && verdict == VERDICT_WELCOME) {
        dial_end(peer);
        peer_establish(peer, caller_forget(caller));
    } else {
        close(caller_forget(caller));
    }
}

static void listener_ready(struct watch *listener)
{
    int end = AVOIDING_STDIO(accept4(listener->descriptor, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
    bool exhausted = end < 0 && (errno == EMFILE || errno == ENFILE);

    if (exhausted && !caller_count)
        error_fatal("cannot accept a connection: %s. %s", strerror(errno), error_remedy(errno, ""));
    if (exhausted || (end >= 0 && caller_count >= processes_known() + STRANGER_LIMIT))
        drop_oldest_caller();
    if (end < 0)
        return;

    struct caller *caller = NEW(struct caller);
    struct hello greeting = hello_make(own_card.credentials.name, 0, 0);

    caller->socket = (struct watch){end, caller_ready};
    socket_configure(end);
    list_append(&callers, &caller->node);
    caller_count++;
    watch_add(&caller->socket);
    /* If this fails, so will the read. */
    caller_write(caller, &greeting, GREETING_BYTES);
}

static int port_range(long *low, long *high)
{
    char *end;

    *low = *high = 0;
    if (!settings.ports)
        return OK;
    *low = *high = strtol(settings.ports, &end, 10);
    if (*end == '-')
        *high = strtol(end + 1, &end, 10);
    if (*end || *low < 1 || *low > *high || *high > PORT_LIMIT)
        return FAIL(ERR_ARG, "GODWIT_PORTS is \"%s\", which it cannot be. Give a range such as 50000-50999.",
                    settings.ports);
    return OK;
}

/* Returns the socket, or -1 with errno set. */
static int listen_on(const struct in6_addr *address, int port, struct business_card *card)
{
    union socket_address own = address_with_port(address, port);
    int end = AVOIDING_STDIO(socket(own.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

    if (end < 0)
        return -1;
    /* Connections of the last job must not hold a fixed range of ports. */
    setsockopt(end, SOL_SOCKET, SO_REUSEADDR, &(int){port != 0}, sizeof(int));
    if (own.any.sa_family == AF_INET6)
        setsockopt(end, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (bind(end, &own.any, sizeof own) == 0 && listen(end, SOMAXCONN) == 0 &&
        getsockname(end, &own.any, &(socklen_t){sizeof own}) == 0)
        card->port = ntohs(own.any.sa_family == AF_INET ? own.v4.sin_port : own.v6.sin6_port);
    else
        descriptor_close(&end);
    return end;
}

static struct in6_addr address_to_listen_on(const struct addresses *own)
{
    struct in6_addr address = address_loopback;

    for (int at = 0; at < own->count; at++)
        if (!IN6_IS_ADDR_V4MAPPED(&own->list[at]))
            return in6addr_any;
    if (own->count)
        address_parse("0.0.0.0", &address);
    return address;
}

int listener_open(bool for_other_hosts, struct business_card *card, int *listener)
{
    long low, high;

    TRY(port_range(&low, &high));
    TRY(addresses_find_own(&card->addresses));
    if (!for_other_hosts)
        card->addresses.count = 0;

    struct in6_addr address = address_to_listen_on(&card->addresses);
    long count = high - low + 1;

    *listener = -1;
    for (long tried = 0; tried < count && *listener < 0; tried++)
        *listener = listen_on(&address, (int)(low + (job.rank + tried) % count), card);
    if (*listener < 0)
        return FAIL(ERR_OTHER, "cannot listen on a TCP port: %s. %s", strerror(errno),
                    error_remedy(errno, settings.ports ? "Give GODWIT_PORTS a free port for each rank of a host."
                                                       : "Check that the host has a free port."));
    return OK;
}

static void make_room_for_sockets(void)
{
    const rlim_t usual = 1024, wanted = usual + 2 * (rlim_t)job.size + STRANGER_LIMIT;
    struct rlimit files;

    /* Programs that use select() rely on the usual limit, so small jobs leave it alone. */
    if ((rlim_t)job.size > usual / 4 && getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < wanted) {
        files.rlim_cur = MIN(wanted, files.rlim_max);
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void tick(void)
{
    dials_tick();
    peers_check();
}

/* A job on one machine is not open to the network at all, until it meets another. */
static struct watch local_listener = {-1, listener_ready}, open_listener = {-1, listener_ready};

static int listen_for_peers(void)
{
    struct watch *listener = job.machine_size && !transports.meets_other_jobs ? &local_listener : &open_listener;

    TRY(credentials_make(&own_card.credentials));
    gethostname(own_card.host, sizeof own_card.host - 1);
    make_room_for_sockets();
    TRY(listener_open(listener == &open_listener, &own_card, &listener->descriptor));
    TRY(watches_open(tick));
    watch_add(listener);
    return business_card_publish(&own_card);
}

static int business_card_for_other_jobs(char *text, size_t capacity)
{
    char whole[BOOT_VALUE_LIMIT];

    if (open_listener.descriptor < 0) {
        TRY(listener_open(true, &own_card, &open_listener.descriptor));
        watch_add(&open_listener);
    }
    business_card_write(&own_card, whole);
    snprintf(text, capacity, "%s", whole);
    return OK;
}

static void close_all(void)
{
    descriptor_close(&local_listener.descriptor);
    descriptor_close(&open_listener.descriptor);
    watches_close();
}

const struct network tcp_network = {
    .name = "tcp",
    .connection_bytes = sizeof(struct peer),
    .copies = true,
    .listen = listen_for_peers,
    .write_business_card = business_card_for_other_jobs,
    .close = close_all,
    .poll = peers_poll,
    .push = peer_push,
    .fail = peer_fail,
    .descriptor = watches_descriptor,
};
