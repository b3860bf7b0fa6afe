#include "cmd/mpiexec/family.h"

#include "base/error.h"
#include "base/text.h"
#include "boot/family.h"
#include "boot/launcher.h"
#include "boot/lifeline.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>

/* A longer list would come near the kernel's limit for a variable. */
enum { HOSTS_BYTES_LIMIT = 64 << 10 };

static bool is_spawned;
static int universe_size, lifeline = -1;
static int64_t slots_taken;
static struct text hosts; /* as --host takes them */

bool family_is_spawned(void)
{
    return is_spawned;
}

/* A byte on the lifeline means that the parent has closed MPI, and may leave. Other children must see it too. */
bool family_is_orphaned(void)
{
    char byte;
    ssize_t count = lifeline < 0 ? 1 : recv(lifeline, &byte, 1, MSG_PEEK | MSG_DONTWAIT);

    if (count > 0)
        descriptor_close(&lifeline);
    else if (count < 0)
        loop_watch(lifeline, POLLIN, NULL, NULL);
    return !count;
}

/* The spawning rank may be bound to a share of them. */
static void cpus_inherit(void)
{
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE];
    int keeper = variable_number(FAMILY_KEEPER);

    if (keeper > 0 && sched_getaffinity(keeper, sizeof cpus, cpus) == 0)
        sched_setaffinity(0, sizeof cpus, cpus);
}

char **family_inherit(char **arguments)
{
    static char **longer;
    const char *program = variable_text(FAMILY_LAUNCHER_PROGRAM);
    char *estate = getenv(FAMILY_ESTATE);
    size_t count = 0, added = 0;

    is_spawned = variable_text(FAMILY_PORT);
    if (!is_spawned)
        return arguments;
    cpus_inherit();
    fcntl(lifeline = lifeline_find(), F_SETFD, FD_CLOEXEC);
    while (arguments[count])
        count++;
    longer = memory_zeroed(count + 5, sizeof *longer);
    /* Which CPUs the family's other ranks are bound to is not known. */
    longer[added++] = "--bind-to=none";
    /* They speak of the first job. */
    longer[added++] = "--no-variables";
    /* A program that was started without mpiexec takes one slot. */
    slots_taken = MAX(variable_number(FAMILY_SIBLINGS), 0) + !estate;
    if (estate) {
        universe_size = (int)strtol(estate, &estate, 10);
        slots_taken += strtoll(estate, &estate, 10);
        estate += strspn(estate, " ");
        longer[added++] = text_format("--launcher=%.*s", (int)strcspn(estate, " "), estate);
        estate += strcspn(estate, " ");
        estate += strspn(estate, " ");
        text_append(&hosts, estate, strlen(estate));
    }
    if (program)
        longer[added++] = text_format("--launcher-exec=%s", program);
    memcpy(longer + added, arguments, count * sizeof *arguments);
    return longer;
}

static void host_append(struct text *text, const char *name, int64_t slots)
{
    /* An IPv6 address needs brackets before a count. */
    text_print(text, strchr(name, ':') ? "%s[%s]:%d" : "%s%s:%d", text->length ? "," : "", name,
               (int)MIN(slots, RANK_LIMIT));
}

int family_hosts(struct host_list *list)
{
    struct host_list all = {0};
    struct text rotated = {0};
    int64_t slots = 0;
    int first = 0;

    if (!is_spawned || !hosts.length)
        return OK;
    TRY(host_option_parse(hosts.bytes, &all));
    for (int i = 0; i < all.count; i++)
        slots += all.hosts[i].slots;

    int64_t skipped = slots_taken % MAX(slots, 1);

    for (; skipped && skipped >= all.hosts[first].slots; first++)
        skipped -= all.hosts[first].slots;
    for (int i = 0; i < all.count; i++) {
        const struct host *host = &all.hosts[(first + i) % all.count];

        host_append(&rotated, host->name, host->slots - (i ? 0 : skipped));
    }

    int error = host_option_parse(rotated.bytes, list);

    host_list_clear(&all);
    free(rotated.bytes);
    return error;
}

void family_add_host(const char *name, int64_t slots)
{
    if (!is_spawned && slots && hosts.length < HOSTS_BYTES_LIMIT)
        host_append(&hosts, name, slots);
}

void family_bequeath(void)
{
    if (options.universe_size || universe_size)
        placement.universe_size = options.universe_size ? options.universe_size : universe_size;
    placement.universe_size = (int)MIN(MAX(placement.universe_size, slots_taken + placement.ranks), INT_MAX);
    environment_add(text_format(FAMILY_ESTATE "=%d %lld %s %s", placement.universe_size,
                                (long long)slots_taken + placement.ranks, launchers[options.launcher].name,
                                hosts.length ? hosts.bytes : ""));
    environment_add(
        text_format(FAMILY_LAUNCHER_PROGRAM "=%s", options.launcher_program ? options.launcher_program : ""));
}
