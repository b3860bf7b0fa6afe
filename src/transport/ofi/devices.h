/* The machine's RDMA devices, as the kernel lists them. Looking costs two system calls where there are none. */
#pragma once

#include "base/compiler.h"

#include <stdio.h>

struct devices {
    int ports, active_ports;
    char port_down[96]; /* the name of one that is */

    /* For datagrams, whose domains have no IP address to be chosen by. */
    char chosen[64];  /* "none" if none will do */
    int routable_gid; /* on Ethernet, the index of its GID that stands for an IPv4 address; else -1 */
};

/* Also lists the ports to `out`, unless that is NULL. */
struct devices devices_survey(FILE *out);

/* Chooses the first device that GODWIT_INTERFACES admits. This host's addresses must have been found. */
void devices_choose(struct devices *devices);
