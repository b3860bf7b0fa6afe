/* This host's addresses, and the choice among a peer's. An IPv4 address is held in its IPv6 form, ::ffff:a.b.c.d. */
#pragma once

#include "base/compiler.h"

#include <netinet/in.h>

enum { ADDRESS_LIMIT = 8 };

struct addresses {
    int count;
    struct in6_addr list[ADDRESS_LIMIT];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

extern const struct in6_addr address_loopback;

/* The addresses to publish: those of running interfaces that GODWIT_INTERFACES admits, loopback aside. */
int addresses_find_own(struct addresses *own);

/* After that. */
bool interface_is_admitted(const char *name);

/* Orders a peer's addresses for dialling, those on a subnet of this host first. Any that this host has too, such as
 * a container bridge's, cannot lead to the peer and is dropped; if that leaves none, the peer must be on this host. */
void addresses_rank(struct addresses *peer);

struct in6_addr address_of(const struct sockaddr *any);
bool address_parse(const char *text, struct in6_addr *address);
const char *address_text(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
union socket_address address_with_port(const struct in6_addr *address, int port);
