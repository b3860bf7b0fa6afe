#include "transport/ofi/fabric.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/text.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/module.h"
#include "transport/ofi/devices.h"
#include "transport/stream/address.h"
#include "transport/stream/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    /* What the provider's first pools of buffers lock. With less, it retries for ever and says nothing. */
    LOCKED_LEAST = 64 << 20,
    /* Room in rxm's completion queue for the processes that a small job may spawn. */
    UNIVERSE_LEAST = 64,
    DEFAULTS_LIMIT = 24,
};

struct fabric fabric;

static const char connected[] = "verbs;ofi_rxm", datagram[] = "verbs;ofi_rxd";
static const char *const reliable_by_themselves[] = {"cxi", "efa", "opx", "psm2"};

static const char *defaults[DEFAULTS_LIMIT];
static int default_count;
static struct addresses own_addresses;

bool fabric_named(void)
{
    return settings.matching == MATCHING_FABRIC || settings.transport & 1 << TRANSPORT_OFI ||
           (setting_allows(TRANSPORT_OFI) && (settings.rdma != RDMA_AUTO || settings.ofi_provider));
}

/* libfabric takes its settings from the environment alone. The user's own stand. */
static void set_default(const char *name, int value)
{
    char text[16];

    if (getenv(name))
        return;
    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, true);
    defaults[default_count++] = name;
}

static void forget_defaults(void)
{
    while (default_count)
        unsetenv(defaults[--default_count]);
}

static int load_module(void)
{
    void *entry;

    if (module_load("ofi", &entry) != OK) {
        char cause[512];

        snprintf(cause, sizeof cause, "%s", error_explanation());
        return FAIL(ERR_OTHER,
                    "cannot load libfabric: %s. Install libfabric 1.11 or later, and build Godwit with its headers.",
                    cause);
    }

    const struct provider *provider = entry;
    uint32_t found = provider->found_version();

    if (found < provider->least_version)
        return FAIL(ERR_OTHER, "libfabric %u.%u is too old. Install %u.%u or later.", found >> 16, found & UINT16_MAX,
                    provider->least_version >> 16, provider->least_version & UINT16_MAX);
    fabric.provider = provider;
    return OK;
}

int fabric_load(void)
{
    /* Otherwise the PSM libraries take over the handlers of fatal signals as they are loaded. */
    set_default("IPATH_NO_BACKTRACE", 1);
    set_default("HFI_NO_BACKTRACE", 1);

    int error = fabric.provider ? OK : AVOIDING_STDIO(load_module());

    forget_defaults();
    return error;
}

/* Within one machine loopback is best; between machines it is useless. */
static int rate(const struct sockaddr *socket_address)
{
    struct in6_addr address = address_of(socket_address);
    int family = socket_address->sa_family == AF_INET;

    if (IN6_IS_ADDR_LOOPBACK(&address) || IN6_ARE_ADDR_EQUAL(&address, &address_loopback))
        return job.machine_size ? 4 + family : -1;
    for (int at = 0; at < own_addresses.count; at++)
        if (IN6_ARE_ADDR_EQUAL(&address, &own_addresses.list[at]))
            return 2 + family;
    return settings.interfaces ? -1 : 0;
}

/* The name for a rail that is not wanted is empty. */
static void choose(struct provider_wish *wish, int ranks, const char *names[RAILS])
{
    static char first[FABRIC_NAME_LIMIT];
    int limit = (int)settings.rc_limit;

    names[RAIL_CONNECTED] = "";
    if (settings.ofi_provider) {
        const char *comma = strchrnul(settings.ofi_provider, ',');

        snprintf(first, sizeof first, "%.*s", (int)(comma - settings.ofi_provider), settings.ofi_provider);
        names[RAIL_MAIN] = first;
        names[RAIL_CONNECTED] = comma + strspn(comma, ", ");
        strcpy(fabric.reason, "GODWIT_OFI_PROVIDER names it");
        return;
    }
    if (settings.rdma != RDMA_AUTO) {
        names[RAIL_MAIN] = settings.rdma == RDMA_RC ? connected : datagram;
        sprintf(fabric.reason, "GODWIT_RDMA is %s", settings.rdma == RDMA_RC ? "rc" : "ud");
        return;
    }
    strcpy(fabric.reason, "the device has a provider of its own");
    for (size_t at = 0; at < COUNT_OF(reliable_by_themselves); at++) {
        wish->name = names[RAIL_MAIN] = reliable_by_themselves[at];
        if (fabric.provider->exists(wish))
            return;
    }
    fabric.depends_on_size = true;
    names[RAIL_MAIN] = ranks - 1 <= limit ? connected : datagram;
    names[RAIL_CONNECTED] = ranks - 1 <= limit ? "" : connected;
    sprintf(fabric.reason, "a rank has %s peers than the %d connections of GODWIT_RC_LIMIT",
            ranks - 1 <= limit ? "no more" : "more", limit);
}

static bool needs_device(void)
{
    return !settings.ofi_provider || !strncasecmp(settings.ofi_provider, "verbs", strlen("verbs"));
}

/* The kernel applies one rule to memory that is locked by mlock and for a device, and waives both for one privilege. */
static int check_locked_limit(void)
{
    struct rlimit limit;

    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_cur >= LOCKED_LEAST)
        return OK;

    void *trial = mmap(NULL, LOCKED_LEAST, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    bool locked = mlock2(trial, LOCKED_LEAST, MLOCK_ONFAULT) == 0;

    munmap(trial, LOCKED_LEAST);
    if (locked)
        return OK;
    return FAIL(ERR_OTHER,
                "RDMA needs at least %d MiB of locked memory, and the limit is %llu KiB. Make `ulimit -l` unlimited on "
                "every host, in /etc/security/limits.conf or for the batch system's daemon.",
                LOCKED_LEAST >> 20, (unsigned long long)limit.rlim_cur >> 10);
}

static int check_devices(const struct devices *devices)
{
    if (!devices->ports)
        return FAIL(ERR_OTHER, "this host has no RDMA device. Load its driver, or use GODWIT_TRANSPORT=shm,tcp; to try "
                               "a fabric with no device, set GODWIT_OFI_PROVIDER='tcp;ofi_rxm'.");
    if (!devices->active_ports)
        return FAIL(ERR_OTHER, "%s is down, and no other RDMA port is up. Check its cable and the subnet manager.",
                    devices->port_down);
    return check_locked_limit();
}

static int open_rail(const struct provider_wish *wish)
{
    enum rail rail = fabric.rail_count;

    if (!fabric.provider->exists(wish))
        return FAIL(ERR_OTHER,
                    "libfabric has no provider \"%s\" for reliable tagged messages%s on this host. Choose from those "
                    "that godwit-info lists; FI_PROVIDER and GODWIT_INTERFACES can hide some.",
                    wish->name, wish->matching ? " with fabric matching" : "");

    const char *cause = fabric.provider->open(rail, wish, &fabric.rails[rail]);

    if (cause) {
        error_explain("cannot open the provider \"%s\": %s. FI_LOG_LEVEL=warn makes libfabric say more.", wish->name,
                      cause);
        fabric.provider->close(rail);
        return ERR_OTHER;
    }
    sprintf(rail ? strchr(fabric.names, '\0') : fabric.names, "%s%s", rail ? "," : "", fabric.rails[rail].name);
    fabric.rail_count++;
    return OK;
}

/* A wildcard cannot be matched on two rails. And unless connections were named, datagrams can do without them. */
static int open_connections(const struct provider_wish *wish)
{
    if (!*wish->name || wish->matching || !settings.rc_limit || open_rail(wish) == OK)
        return OK;
    if (settings.ofi_provider) {
        fabric_close();
        return ERR_OTHER;
    }
    size_t length = strlen(fabric.reason);

    snprintf(fabric.reason + length, sizeof fabric.reason - length, ", and %s cannot be opened", wish->name);
    return OK;
}

static void set_defaults(const struct devices *devices, int ranks)
{
    /* rxm sizes its completion queue by this, and the default is beyond some devices. */
    set_default("FI_UNIVERSE_SIZE", MAX(ranks, UNIVERSE_LEAST));
    set_default("FI_OFI_RXD_MAX_PEERS", MAX(ranks, UNIVERSE_LEAST));
    /* In microseconds: how often rxm looks for new connections. */
    set_default("FI_OFI_RXM_CM_PROGRESS_INTERVAL", 1000);
    /* In libfabric 1.22, unlike 1.17, rxm garbles or loses tagged messages of several segments. */
    if (settings.matching == MATCHING_FABRIC && fabric.provider->found_version() > (1 << 16 | 17))
        set_default("FI_OFI_RXM_SAR_LIMIT", 0);
    /* Before 1.13 libfabric takes no memory monitor, and its own let registrations go stale. */
    if (fabric.provider->built_version < (1 << 16 | 13) && !getenv("FI_MR_CACHE_MONITOR"))
        set_default("FI_MR_CACHE_MAX_COUNT", 0);
    /* As long as rxd's own queues. rxm sets its own. */
    set_default("FI_VERBS_TX_SIZE", 1024);
    set_default("FI_VERBS_RX_SIZE", 1024);
    /* rxd's usual window overflows a UDP socket's buffer, and it then repeats the whole window again and again. */
    if (!needs_device())
        set_default("FI_OFI_RXD_MAX_UNACKED", 32);
    if (devices->routable_gid >= 0)
        set_default("FI_VERBS_GID_IDX", devices->routable_gid);
    /* Addresses pass through the launcher. These servers would listen on a port, and answer anyone. */
    set_default("FI_VERBS_DGRAM_USE_NAME_SERVER", 0);
    set_default("FI_PSM2_NAME_SERVER", 0);
    set_default("FI_PSM3_NAME_SERVER", 0);
}

static int open_chosen(const struct devices *devices, int ranks)
{
    struct provider_wish wish = {
        .device = devices->chosen, .matching = settings.matching == MATCHING_FABRIC, .rate = rate};
    const char *names[RAILS];

    set_defaults(devices, ranks);
    choose(&wish, ranks, names);
    wish.name = names[RAIL_MAIN];
    TRY(open_rail(&wish));
    spell_name(fabric.label, fabric.facts.name);
    wish.name = names[RAIL_CONNECTED];
    return open_connections(&wish);
}

/* These make a socket for each peer, in whichever call first needs it. Beside that, a guard costs little. */
static bool provider_makes_sockets(void)
{
    const char *name = fabric.rails[fabric_last_rail()].name;

    return text_begins_with(name, "tcp") || text_begins_with(name, "net") || text_begins_with(name, "sockets");
}

static const struct provider *unguarded;

static const char *post_guarded(struct fabric_op *op)
{
    return op->verb < FABRIC_RECEIVE ? AVOIDING_STDIO(unguarded->post(op)) : unguarded->post(op);
}

static bool poll_guarded(void (*failed)(const char *cause))
{
    return AVOIDING_STDIO(unguarded->poll(failed));
}

static void provider_guard_stdio(void)
{
    static struct provider guarded;

    unguarded = unguarded ? unguarded : fabric.provider;
    guarded = *unguarded;
    guarded.post = post_guarded;
    guarded.poll = poll_guarded;
    fabric.provider = &guarded;
}

int fabric_open(int ranks)
{
    struct devices devices = devices_survey(NULL);

    if (needs_device())
        TRY(check_devices(&devices));
    TRY(addresses_find_own(&own_addresses));
    devices_choose(&devices);
    TRY(fabric_load());

    struct thread_defaults before = thread_defaults_override();
    int error = AVOIDING_STDIO(open_chosen(&devices, ranks));

    thread_defaults_restore(&before);
    forget_defaults();
    if (!error && provider_makes_sockets())
        provider_guard_stdio();
    return error;
}

void fabric_close(void)
{
    while (fabric.rail_count)
        fabric.provider->close(--fabric.rail_count);
}
