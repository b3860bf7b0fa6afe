#include "transport/stream/address.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

enum { ADDRESS_BITS = 128, V4_OFFSET = 12 };

struct subnet {
    struct in6_addr address;
    int bits;
    char admitted_interface[IF_NAMESIZE]; /* of this host's own; empty if it is not admitted */
};

const struct in6_addr address_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};

static struct subnet *own_subnets;
static size_t own_subnet_count;

static struct in6_addr from_v4(const struct in_addr *v4)
{
    struct in6_addr address = address_loopback;

    memcpy(address.s6_addr + V4_OFFSET, v4, sizeof *v4);
    return address;
}

bool address_parse(const char *text, struct in6_addr *address)
{
    struct in_addr v4;

    if (inet_pton(AF_INET, text, &v4) != 1)
        return inet_pton(AF_INET6, text, address) == 1;
    *address = from_v4(&v4);
    return true;
}

const char *address_text(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    return IN6_IS_ADDR_V4MAPPED(address) ? inet_ntop(AF_INET, address->s6_addr + V4_OFFSET, text, INET6_ADDRSTRLEN)
                                         : inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

union socket_address address_with_port(const struct in6_addr *address, int port)
{
    union socket_address whole = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port), .sin6_addr = *address}};

    if (IN6_IS_ADDR_V4MAPPED(address)) {
        whole.v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
        memcpy(&whole.v4.sin_addr, address->s6_addr + V4_OFFSET, sizeof whole.v4.sin_addr);
    }
    return whole;
}

static bool subnet_holds(struct subnet subnet, const struct in6_addr *address)
{
    for (int bit = 0; bit < subnet.bits; bit++)
        if ((subnet.address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

struct in6_addr address_of(const struct sockaddr *any)
{
    const union socket_address *whole = (const union socket_address *)any;

    return any->sa_family == AF_INET ? from_v4(&whole->v4.sin_addr) : whole->v6.sin6_addr;
}

static struct subnet subnet_of(const struct ifaddrs *interface)
{
    struct subnet subnet = {address_of(interface->ifa_addr), .bits = ADDRESS_BITS};
    struct in6_addr mask = address_of(interface->ifa_netmask);

    for (int at = interface->ifa_addr->sa_family == AF_INET ? V4_OFFSET : 0; at < ADDRESS_BITS / 8; at++)
        subnet.bits -= 8 - __builtin_popcount(mask.s6_addr[at]);
    return subnet;
}

/* An item is an address, a subnet such as 10.1.0.0/16, or else the name of an interface. */
static int item_matches(char *item, const char *name, const struct in6_addr *address, bool *matches)
{
    struct subnet subnet = {.bits = ADDRESS_BITS};
    char *slash = strchr(item, '/'), *end;

    if (!slash) {
        *matches |= address_parse(item, &subnet.address) ? subnet_holds(subnet, address) : strcmp(item, name) == 0;
        return OK;
    }
    *slash = '\0';

    long bits = strtol(slash + 1, &end, 10), implied = strchr(item, ':') ? 0 : 8 * V4_OFFSET;

    if (!address_parse(item, &subnet.address) || end == slash + 1 || *end || bits < 0 || bits > ADDRESS_BITS - implied)
        return FAIL(ERR_ARG, "GODWIT_INTERFACES holds \"%s/%s\", which is no subnet. Write one like 10.1.0.0/16.", item,
                    slash + 1);
    subnet.bits = (int)(implied + bits);
    *matches |= subnet_holds(subnet, address);
    return OK;
}

static int is_admitted(const char *name, const struct in6_addr *address, bool *admitted)
{
    const char *chosen = settings.interfaces ? settings.interfaces : "^";
    bool excluding = *chosen == '^', matches = false;
    char *items = memory_string(chosen + excluding), *rest;
    int error = OK;

    for (char *item = strtok_r(items, ", ", &rest); item && !error; item = strtok_r(NULL, ", ", &rest))
        error = item_matches(item, name, address, &matches);
    free(items);
    *admitted = matches != excluding;
    return error;
}

static int consider(const struct ifaddrs *interface, struct addresses *own, bool *any_admitted)
{
    struct subnet subnet = subnet_of(interface);
    bool admitted;

    own_subnets = memory_resize(own_subnets, own_subnet_count + 1, sizeof *own_subnets);
    own_subnets[own_subnet_count++] = subnet;
    TRY(is_admitted(interface->ifa_name, &subnet.address, &admitted));
    if (!admitted || !(interface->ifa_flags & IFF_RUNNING) || IN6_IS_ADDR_LINKLOCAL(&subnet.address))
        return OK;
    *any_admitted = true;
    snprintf(own_subnets[own_subnet_count - 1].admitted_interface, IF_NAMESIZE, "%s", interface->ifa_name);
    if (!(interface->ifa_flags & IFF_LOOPBACK) && own->count < ADDRESS_LIMIT)
        own->list[own->count++] = subnet.address;
    return OK;
}

int addresses_find_own(struct addresses *own)
{
    struct ifaddrs *interfaces;
    bool any_admitted = false;
    int error = OK;

    if (AVOIDING_STDIO(getifaddrs(&interfaces)) != 0)
        return FAIL(ERR_OTHER, "cannot list the network interfaces: %s. Allow netlink sockets.", strerror(errno));
    own->count = 0;
    own_subnet_count = 0;
    for (const struct ifaddrs *each = interfaces; each && !error; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_netmask &&
            (each->ifa_addr->sa_family == AF_INET || each->ifa_addr->sa_family == AF_INET6))
            error = consider(each, own, &any_admitted);
    freeifaddrs(interfaces);
    TRY(error);
    if (any_admitted)
        return OK;
    if (settings.interfaces)
        return FAIL(ERR_ARG,
                    "GODWIT_INTERFACES is \"%s\", which leaves this host no running interface. Choose from "
                    "those that `ip address` shows.",
                    settings.interfaces);
    return FAIL(ERR_OTHER, "this host has no running network interface. Bring one up; within one host, `lo` will do.");
}

bool interface_is_admitted(const char *name)
{
    for (size_t at = 0; at < own_subnet_count; at++)
        if (*name && !strcmp(own_subnets[at].admitted_interface, name))
            return true;
    return false;
}

enum nearness { NEIGHBOUR, ROUTED, OWN };

static enum nearness nearness_of(const struct in6_addr *address)
{
    enum nearness nearness = ROUTED;

    for (size_t at = 0; at < own_subnet_count; at++) {
        if (IN6_ARE_ADDR_EQUAL(&own_subnets[at].address, address))
            return OWN;
        if (subnet_holds(own_subnets[at], address))
            nearness = NEIGHBOUR;
    }
    return nearness;
}

void addresses_rank(struct addresses *peer)
{
    struct addresses ranked = {0};

    for (enum nearness wanted = NEIGHBOUR; wanted != OWN; wanted++)
        for (int at = 0; at < peer->count; at++)
            if (nearness_of(&peer->list[at]) == wanted)
                ranked.list[ranked.count++] = peer->list[at];
    if (!ranked.count)
        ranked.list[ranked.count++] = address_loopback;
    *peer = ranked;
}
