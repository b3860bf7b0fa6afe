/* Keeps libfabric's registrations true to the program's memory, as that is unmapped, moved or forked. */
#pragma once

#include <rdma/fabric.h>

/* Call it before each domain is opened. That may then make descriptors and a thread, which go with the last domain. */
void monitor_prepare(const struct fi_info *provider);

/* Drops from libfabric's cache what has been unmapped. Call it before whatever may register memory: a late call is
 * safe, but also drops what was registered anew at such an address. */
void monitor_poll(void);
