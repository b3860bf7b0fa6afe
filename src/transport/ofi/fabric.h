/* This process's endpoints on a fabric: choosing their providers, and opening them. */
#pragma once

#include "transport/ofi/provider.h"

extern struct fabric {
    const struct provider *provider;
    int rail_count;
    union {
        struct provider_facts facts; /* of the main rail */
        struct provider_facts rails[RAILS];
    };
    char label[FABRIC_NAME_LIMIT];         /* the main provider's name, in letters that every launcher lets through */
    char names[RAILS * FABRIC_NAME_LIMIT]; /* of them all, as GODWIT_OFI_PROVIDER would have it */
    char reason[256];                      /* why those */
    bool depends_on_size;                  /* of the job */
} fabric;

/* The one that has RDMA, if any has. */
static inline enum rail fabric_last_rail(void)
{
    return fabric.rail_count == RAILS ? RAIL_CONNECTED : RAIL_MAIN;
}

/* True if the settings ask for a fabric, so that failing to open one is an error. */
bool fabric_named(void);

/* Loads libfabric. */
int fabric_load(void);

/* Opens the providers that suit a job of that many ranks. */
int fabric_open(int ranks);
void fabric_close(void);
