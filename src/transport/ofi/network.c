/* A fabric as a network: its life, its posted buffers, and polling.
 *
 * Providers repeat lost datagrams and finish connecting only while they are polled, and not all have a descriptor. So
 * a timer stands beside the provider's descriptor. It ticks fast after traffic, and ever more slowly without. */
#include "transport/stream/network.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/timer.h"
#include "boot/boot.h"
#include "transport/ofi/packets.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    BUFFERED_BYTES = 256 << 10,
    BUFFERS_MOST = 32,
    TICK_LEAST = MILLISECOND,
    TICK_MOST = SECOND,
    BLIND_TICK_MOST = 4 * MILLISECOND
};

static struct posting buffers[BUFFERS_MOST];
static struct list unposted = LIST_INIT(unposted);
static int descriptors, timer;
static int64_t tick, tick_at;
static bool traffic;

static void set_tick(int64_t now, int64_t span)
{
    tick = span;
    tick_at = now + span;
    timer_set(timer, tick_at);
}

void fabric_note_traffic(void)
{
    traffic = true;
    if (UNLIKELY(tick > TICK_LEAST))
        set_tick(clock_now(), TICK_LEAST);
}

static void keep_time(void)
{
    int64_t now = clock_now(), most = fabric.facts.descriptor < 0 ? BLIND_TICK_MOST : TICK_MOST;

    if (now < tick_at)
        return;
    greetings_check(now);
    set_tick(now, traffic || packets_waiting() ? TICK_LEAST : MIN(tick + tick / 2, most));
    traffic = false;
}

static bool try_posting(struct posting *posting)
{
    const char *cause = fabric.provider->post(&posting->op);

    if (UNLIKELY(cause && cause != FABRIC_BUSY))
        error_fatal("%s refuses a receive of %zu bytes: %s. Check `ulimit -l`, and that the buffer is valid memory.",
                    fabric.facts.name, posting->op.bytes, cause);
    return !cause;
}

void fabric_receive(struct posting *posting)
{
    list_init(&posting->node);
    if (!list_empty(&unposted) || !try_posting(posting))
        list_append(&unposted, &posting->node);
}

bool fabric_withdraw(struct posting *posting)
{
    bool waited = !list_empty(&posting->node);

    list_detach(&posting->node);
    return waited;
}

bool fabric_receives_wait(void)
{
    return !list_empty(&unposted);
}

static void packet_arrived(struct fabric_op *op, const struct fabric_result *result)
{
    if (result->outcome == FABRIC_DONE)
        packets_take(result->tag, op->buffer, result->bytes);
    else if (result->outcome == FABRIC_FAILED)
        greetings_suspect_all(result->cause);
    fabric_receive(CONTAINER_OF(op, struct posting, op));
}

bool fabric_poll(void)
{
    return fabric.provider->poll(greetings_suspect_all);
}

static bool poll_fabric(bool sweep)
{
    bool happened = fabric_poll();

    while (UNLIKELY(fabric_receives_wait()) && try_posting(CONTAINER_OF(unposted.next, struct posting, node))) {
        list_detach(unposted.next);
        happened = true;
    }
    if (UNLIKELY(packets_waiting()))
        happened |= packets_retry();
    if (LIKELY(!sweep))
        return happened;
    keep_time();
    return happened || !fabric.provider->rest();
}

static int watch(int descriptor)
{
    if (epoll_ctl(descriptors, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return FAIL(ERR_OTHER, "cannot watch the fabric: %s. Check ulimit -n.", strerror(errno));
    return OK;
}

static int listen_on_fabric(void)
{
    TRY(fabric_open(job.size));
    if (fabric.facts.tag_bits < PACKET_TAG_BITS)
        return FAIL(ERR_OTHER, "the tags of %s have %d bits, and Godwit needs %d. Choose another provider.",
                    fabric.facts.name, fabric.facts.tag_bits, PACKET_TAG_BITS);
    descriptors = AVOIDING_STDIO(epoll_create1(EPOLL_CLOEXEC));
    timer = timer_open();
    TRY(watch(timer));
    if (fabric.facts.descriptor >= 0)
        TRY(watch(fabric.facts.descriptor));
    set_tick(clock_now(), TICK_LEAST);
    for (size_t at = 0; at < MIN(BUFFERED_BYTES / packet_limit(), BUFFERS_MOST); at++) {
        buffers[at].op = (struct fabric_op){
            .verb = FABRIC_RECEIVE,
            .peer = FABRIC_ANYONE,
            .tag = TAG_OF_LIBRARY,
            .ignored = (((uint64_t)1 << PACKET_TAG_BITS) - 1) & ~packet_tag(PACKET_BODY, 0, 0),
            .buffer = memory_resize(NULL, 1, packet_limit()),
            .bytes = packet_limit(),
            .done = packet_arrived,
        };
        fabric_receive(&buffers[at]);
    }
    return greetings_publish();
}

static void close_all(void)
{
    /* rxm can crash as it closes a connection with completions pending. At exit the kernel frees all that it holds. */
    if (list_empty(&connections) || !strstr(fabric.facts.name, "ofi_rxm"))
        fabric_close();
    close(timer);
    close(descriptors);
}

static int descriptor(void)
{
    return descriptors;
}

const struct network fabric_network = {
    .name = fabric.label,
    .connection_bytes = sizeof(struct fabric_peer),
    .listen = listen_on_fabric,
    .write_business_card = greetings_write_business_card,
    .close = close_all,
    .poll = poll_fabric,
    .push = packets_push,
    .fail = fabric_peer_fail,
    .descriptor = descriptor,
};
