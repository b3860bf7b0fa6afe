/* The machine's RDMA devices, as the kernel lists them. Looking costs two system calls where there are none. */
#pragma once

#include "base/compiler.h"

#include <stdio.h>

struct devices {
    int ports, active_ports;
    char port_down[96]; /* the name of one that is */
    int routable_gid;   /* on Ethernet, the index of the first port's GID that stands for an IPv4 address; else -1 */
};

/* Also lists the ports to `out`, unless that is NULL. */
struct devices devices_survey(FILE *out);
