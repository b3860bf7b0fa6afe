/* Dialling. A peer's addresses are tried in order, and the next is begun when one fails or at each tick, so a dead
 * address costs a quarter of a second. The first to bring the right greeting wins. */
#include "transport/tcp/dial.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/text.h"
#include "boot/boot.h"
#include "transport/tcp/business_card.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct dial {
    struct list node;
    struct peer *peer;
    struct business_card card;
    int tried, redials;
    struct list attempts;
    bool committed;
    int64_t deadline;
    int cause; /* why the latest attempt failed */
};

struct attempt {
    struct caller caller;
    struct dial *dial;
};

static struct list dials = LIST_INIT(dials);

int caller_read(struct caller *caller, size_t wanted)
{
    ssize_t count = TEMP_FAILURE_RETRY(
        recv(caller->socket.descriptor, (char *)&caller->received + caller->count, wanted - caller->count, 0));

    if (count <= 0)
        return count < 0 ? errno : ECONNRESET;
    caller->count += (size_t)count;
    return caller->count < wanted ? EAGAIN : OK;
}

int caller_write(struct caller *caller, const void *bytes, size_t count)
{
    if (TEMP_FAILURE_RETRY(send(caller->socket.descriptor, bytes, count, MSG_NOSIGNAL)) < 0)
        return errno;
    stats.header_bytes_sent += count;
    stats.packets_sent++;
    return OK;
}

int caller_release(struct caller *caller)
{
    int socket = caller->socket.descriptor;

    watch_remove(&caller->socket);
    list_remove(&caller->node);
    free(caller);
    return socket;
}

static void hang_up_except(struct dial *dial, const struct caller *kept)
{
    LIST_EACH (node, &dial->attempts)
        if (CONTAINER_OF(node, struct caller, node) != kept)
            close(caller_release(CONTAINER_OF(node, struct caller, node)));
}

void dial_end(struct peer *peer)
{
    struct dial *dial = peer->dial;

    if (!dial)
        return;
    hang_up_except(dial, NULL);
    list_remove(&dial->node);
    free(dial);
    peer->dial = NULL;
}

bool dial_committed(const struct peer *peer)
{
    return peer->dial && peer->dial->committed;
}

static const char *remedy(const struct dial *dial)
{
    if (error_remedy(dial->cause, NULL))
        return error_remedy(dial->cause, NULL);
    if (dial->cause == EADDRNOTAVAIL)
        return "This host has no free port, or no address of that kind. Check net.ipv4.ip_local_port_range.";
    if (!job.machine_size && boot_node(dial->peer->connection.process) != boot_node(job.rank) &&
        IN6_ARE_ADDR_EQUAL(&dial->card.addresses.list[0], &address_loopback))
        return "That host offered no address of its own. Check that its interface is up, and GODWIT_INTERFACES.";
    return "Open the firewall between the hosts, or set GODWIT_INTERFACES or GODWIT_PORTS.";
}

/* It frees the dial. */
static void give_up(const struct dial *dial)
{
    struct text cause = {0};
    char address[INET6_ADDRSTRLEN];

    text_print(&cause, "port %d of ", dial->card.port);
    for (int at = 0; at < dial->card.addresses.count; at++)
        text_print(&cause, "%s%s", at ? ", " : "", address_text(&dial->card.addresses.list[at], address));
    text_print(&cause, ": %s", dial->cause == EPROTO ? "something else answered" : strerror(dial->cause));
    peer_lose(dial->peer, cause.bytes, remedy(dial));
    free(cause.bytes);
}

static void attempt_ready(struct watch *socket);

int socket_dial(const struct in6_addr *address, int port)
{
    union socket_address target = address_with_port(address, port);
    int end = AVOIDING_STDIO(socket(target.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));

    /* An interrupted call goes on connecting, too. */
    if (end >= 0 && connect(end, &target.any, sizeof target) && errno != EINPROGRESS && errno != EINTR)
        descriptor_close(&end);
    return end;
}

static bool attempt_begin(struct dial *dial, const struct in6_addr *address)
{
    int end = socket_dial(address, dial->card.port);

    if (end < 0) {
        dial->cause = errno;
        return false;
    }

    struct attempt *attempt = NEW(struct attempt);

    *attempt = (struct attempt){{.socket = {end, attempt_ready}}, dial};
    socket_configure(end);
    list_append(&dial->attempts, &attempt->caller.node);
    watch_add(&attempt->caller.socket);
    return true;
}

static void try_next(struct dial *dial)
{
    while (dial->tried < dial->card.addresses.count)
        if (attempt_begin(dial, &dial->card.addresses.list[dial->tried++]))
            return;
    if (list_empty(&dial->attempts))
        give_up(dial);
}

static void start_over(struct dial *dial)
{
    dial->tried = 0;
    dial->committed = false;
    dial->deadline = clock_now() + settings.link_timeout * SECOND;
    try_next(dial);
}

static int take_greeting(struct dial *dial, struct caller *caller)
{
    struct hello hello =
        hello_make(dial->card.credentials.secret, job.rank, dial->peer->connection.process < job.size ? 0 : job.id);

    TRY(caller_read(caller, GREETING_BYTES));
    if (!hello_bears(&caller->received, dial->card.credentials.name))
        return EPROTO;
    hang_up_except(dial, caller);
    dial->committed = true;
    caller->count = 0;
    return caller_write(caller, &hello, sizeof hello);
}

static int take_verdict(struct dial *dial, struct caller *caller)
{
    struct peer *peer = dial->peer;

    TRY(caller_read(caller, 1));
    if (caller->received.magic[0] == VERDICT_WELCOME)
        peer_establish(peer, caller_release(caller));
    else if (caller->received.magic[0] != VERDICT_YIELD)
        return EPROTO;
    dial_end(peer);
    return OK;
}

static void attempt_ready(struct watch *socket)
{
    struct attempt *attempt = CONTAINER_OF(socket, struct attempt, caller.socket);
    struct dial *dial = attempt->dial;
    int cause = (dial->committed ? take_verdict : take_greeting)(dial, &attempt->caller);

    if (cause == OK || cause == EAGAIN)
        return;
    close(caller_release(&attempt->caller));
    dial->cause = cause;
    if (!dial->committed)
        try_next(dial);
    else if (dial->redials++ < REDIAL_LIMIT)
        start_over(dial);
    else
        give_up(dial);
}

void dial_begin(struct peer *peer)
{
    struct dial *dial = NEW(struct dial);

    peer->state = PEER_OPENING;
    peer->dial = dial;
    dial->peer = peer;
    list_init(&dial->attempts);
    list_append(&dials, &dial->node);
    dial->card = business_card_fetch(&peer->connection);
    if (boot_node(peer->connection.process) == boot_node(job.rank))
        dial->card.addresses.count = 0;
    addresses_rank(&dial->card.addresses);
    start_over(dial);
    watches_ask_for_tick();
}

/* Then the peer's kernel has answered, and the peer itself may take as long as it likes. */
static bool any_connected(struct dial *dial)
{
    union socket_address peer;

    LIST_EACH (node, &dial->attempts)
        if (getpeername(CONTAINER_OF(node, struct caller, node)->socket.descriptor, &peer.any,
                        &(socklen_t){sizeof peer}) == 0)
            return true;
    return false;
}

void dials_tick(void)
{
    LIST_EACH (node, &dials) {
        struct dial *dial = CONTAINER_OF(node, struct dial, node);

        if (!dial->committed && dial->tried < dial->card.addresses.count) {
            /* This process may have been away since long before, and the new attempt deserves its time. */
            dial->deadline = MAX(dial->deadline, clock_now() + SECOND);
            try_next(dial);
        } else if (!dial->committed && clock_now() > dial->deadline && !any_connected(dial)) {
            dial->cause = ETIMEDOUT;
            give_up(dial);
        }
        watches_ask_for_tick();
    }
}
