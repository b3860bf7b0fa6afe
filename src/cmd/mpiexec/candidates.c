#include "cmd/mpiexec/candidates.h"

#include "base/error.h"
#include "boot/store.h"
#include "cmd/mpiexec/allocation.h"
#include "transport/stream/address.h"

#include <ctype.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

enum { NODE_LIMIT = 65536 };

struct candidate *candidates;
static int candidate_count;
static struct store candidate_numbers; /* by name, in lower case */

static bool address_is_own(const struct sockaddr *address)
{
    static struct ifaddrs *interfaces;
    struct in6_addr wanted = address_of(address);

    if (IN6_IS_ADDR_LOOPBACK(&wanted) || (address->sa_family == AF_INET && wanted.s6_addr[12] == IN_LOOPBACKNET))
        return true;
    if (!interfaces && getifaddrs(&interfaces))
        return false;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next)
        if (interface->ifa_addr && interface->ifa_addr->sa_family == address->sa_family &&
            !memcmp(address_of(interface->ifa_addr).s6_addr, &wanted, sizeof wanted))
            return true;
    return false;
}

/* A name that does not resolve may still be one that ssh or Slurm knows. */
static bool name_is_own(const char *name)
{
    const char *at = strchr(name, '@'), *own = candidates[THIS_MACHINE].name, *slurm_name = getenv("SLURMD_NODENAME");
    size_t short_length = strcspn(own, ".");
    struct addrinfo *found;
    bool is_own = false;

    if (at) {
        const struct passwd *user = getpwuid(getuid());

        if (!user || strncmp(user->pw_name, name, (size_t)(at - name)) != 0 || user->pw_name[at - name])
            return false;
        name = at + 1;
    }
    if (!strcasecmp(name, "localhost") || !strcasecmp(name, own) || (slurm_name && !strcmp(name, slurm_name)) ||
        (strlen(name) == short_length && !strncasecmp(name, own, short_length)))
        return true;
    if (allocation_find(name) && allocation_find(name) == allocation_find(own))
        return true;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found))
        return false;
    for (const struct addrinfo *entry = found; entry; entry = entry->ai_next)
        is_own |= address_is_own(entry->ai_addr);
    freeaddrinfo(found);
    return is_own;
}

static int candidate_add(const char *name)
{
    candidates = memory_resize(candidates, (size_t)candidate_count + 1, sizeof *candidates);
    candidates[candidate_count] = (struct candidate){memory_string(name), .node = NO_NODE};
    return candidate_count++;
}

int candidate_find(const char *name, int *candidate)
{
    char key[HOST_NAME_LIMIT + 1] = "", number[16];
    const struct allotment *allotment = allocation_find(name);

    if (allotment)
        name = allotment->name;
    for (int i = 0; name[i]; i++)
        key[i] = (char)tolower((unsigned char)name[i]);
    const char *known = store_get(&candidate_numbers, key);
    if (known) {
        *candidate = (int)strtol(known, NULL, 10);
        return OK;
    }
    if (candidate_count > NODE_LIMIT)
        return FAIL(ERR_ARG, "a job has at most %d hosts. Name fewer.", NODE_LIMIT);
    *candidate = options.launcher != LAUNCHER_FORK && name_is_own(name) ? THIS_MACHINE : candidate_add(name);
    snprintf(number, sizeof number, "%d", *candidate);
    store_put(&candidate_numbers, key, number);
    return OK;
}

void candidates_open(void)
{
    char own_name[HOST_NAME_LIMIT + 1] = "";

    gethostname(own_name, HOST_NAME_LIMIT);
    candidate_add(own_name);
}
