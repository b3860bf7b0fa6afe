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
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    BUFFERED_BYTES = 256 << 10,
    BUFFERS_MOST = 32,
    TICK_LEAST = MILLISECOND,
    TICK_MOST = SECOND,
    BLIND_TICK_MOST = 4 * MILLISECOND
};

static SET_APART struct {
    struct posting postings[BUFFERS_MOST];
    struct exposure exposure;
} buffers[RAILS];
static struct list unposted = LIST_INIT(unposted);
static int descriptors, timer;
static int64_t tick, tick_at;
static bool traffic, is_closing;
static bool is_blind; /* some rail has no descriptor */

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
    int64_t now = clock_now(), most = is_blind ? BLIND_TICK_MOST : TICK_MOST;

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
                    fabric.rails[posting->op.rail].name, posting->op.bytes, cause);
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
    if (UNLIKELY(is_closing))
        return;
    if (result->outcome == FABRIC_DONE)
        packets_take(op->rail, result->tag, op->buffer, result->bytes);
    else if (result->outcome == FABRIC_FAILED)
        greetings_suspect_all(result->cause);
    fabric_receive(CONTAINER_OF(op, struct posting, op));
}

bool fabric_poll(void)
{
    return fabric.provider->poll(greetings_suspect_all);
}

/* A provider that serves remote reads and writes in software shows them only by its descriptor. */
static bool is_serving_peers(void)
{
    const struct provider_facts *facts = &fabric.rails[fabric_last_rail()];

    return !facts->pins_memory && remote_has_exposures() &&
           poll(&(struct pollfd){.fd = facts->descriptor, .events = POLLIN}, 1, 0) > 0;
}

static bool poll_fabric(bool sweep)
{
    bool serves = UNLIKELY(sweep) && is_serving_peers(), happened = fabric_poll();

    while (UNLIKELY(fabric_receives_wait()) && try_posting(CONTAINER_OF(unposted.next, struct posting, node))) {
        list_detach(unposted.next);
        happened = true;
    }
    if (UNLIKELY(packets_waiting()))
        happened |= packets_retry();
    if (LIKELY(!sweep))
        return happened;
    keep_time();
    return happened || !fabric.provider->rest() || serves;
}

static int watch(int descriptor)
{
    if (epoll_ctl(descriptors, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){.events = EPOLLIN}) != 0)
        return FAIL(ERR_OTHER, "cannot watch the fabric: %s. Check ulimit -n.", strerror(errno));
    return OK;
}

static int listen_on_rail(enum rail rail)
{
    const struct provider_facts *facts = &fabric.rails[rail];
    size_t bytes = packet_limit(rail), count = MIN(BUFFERED_BYTES / bytes, BUFFERS_MOST);

    if (facts->tag_bits < PACKET_TAG_BITS)
        return FAIL(ERR_OTHER, "the tags of %s have %d bits, and Godwit needs %d. Choose another provider.",
                    facts->name, facts->tag_bits, PACKET_TAG_BITS);
    is_blind |= facts->descriptor < 0;
    if (facts->descriptor >= 0)
        TRY(watch(facts->descriptor));

    char *memory = memory_resize(NULL, count, bytes);

    buffers[rail].exposure = fabric.provider->expose(rail, memory, count * bytes, EXPOSED_FOR_OWN_USE);
    for (size_t at = 0; at < count; at++) {
        buffers[rail].postings[at].op = (struct fabric_op){
            .verb = FABRIC_RECEIVE,
            .rail = rail,
            .peer = FABRIC_ANYONE,
            .tag = TAG_OF_LIBRARY,
            .ignored = (((uint64_t)1 << PACKET_TAG_BITS) - 1) & ~packet_tag(PACKET_BODY, 0, 0),
            .region = buffers[rail].exposure.registration,
            .buffer = memory + at * bytes,
            .bytes = bytes,
            .done = packet_arrived,
        };
        fabric_receive(&buffers[rail].postings[at]);
    }
    return OK;
}

static int listen_on_fabric(void)
{
    TRY(fabric_open(job.size));
    descriptors = AVOIDING_STDIO(epoll_create1(EPOLL_CLOEXEC));
    timer = timer_open();
    TRY(watch(timer));
    set_tick(clock_now(), TICK_LEAST);
    for (int rail = 0; rail < fabric.rail_count; rail++)
        TRY(listen_on_rail(rail));
    return greetings_publish();
}

/* A region cannot be closed while a receive uses it. */
static void buffers_close(enum rail rail)
{
    if (!buffers[rail].exposure.registration)
        return;
    for (struct posting *posting = buffers[rail].postings; posting < buffers[rail].postings + BUFFERS_MOST; posting++) {
        if (posting->op.done && !fabric_withdraw(posting)) {
            fabric.provider->cancel(&posting->op);
            fabric_poll();
        }
    }
    fabric.provider->conceal(buffers[rail].exposure.registration);
}

static void close_all(void)
{
    /* rxm can crash as it closes a connection with completions pending. At exit the kernel frees all that it holds. */
    if ((list_empty(&connections) || !strstr(fabric.names, "ofi_rxm")) && exposures_close()) {
        is_closing = true;
        for (int rail = 0; rail < fabric.rail_count; rail++)
            buffers_close(rail);
        fabric_close();
    }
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
