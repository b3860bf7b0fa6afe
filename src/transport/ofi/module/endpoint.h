/* What the files of this module share. It holds every call of libfabric. */
#pragma once

#include "transport/ofi/module/monitor.h"
#include "transport/ofi/module/providers.h"

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

/* When rxm truncates a message of several segments it takes the rest for another message, and rxd does not report it.
 * So their receives go on into a region that nobody reads. */
enum { SPILL_BYTES = 256 << 20 };

/* Out of room, rxd drops a send and reports success. So under it every send is counted, and an inject, which could not
 * be, is a send from one of these. */
struct copy {
    struct fabric_op op;
    struct copy *next_free;
};

extern struct endpoint {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *peers;
    struct fid_cq *completions;
    struct fid_ep *handle;
    struct fid_wait *wait_set;
    struct fid *waitable;
    void *spill;

    struct copy *copies, *free_copies;
    char *copied_bytes;
    size_t copies_used, sends;
} endpoints[RAILS];

static inline bool endpoint_has_mode(const struct endpoint *endpoint, int registration_mode)
{
    return endpoint->info->domain_attr->mr_mode & registration_mode;
}

/* The text lasts until the next call. */
const char *failure_text(const char *call, ssize_t code);

/* regions.c: */

int region_register(const struct endpoint *endpoint, void *start, size_t bytes, uint64_t access,
                    struct fid_mr **region);
struct exposure region_expose(enum rail rail, void *start, size_t bytes, enum exposed_for use);
void region_close(void *region);

/* Some providers count from the start of the region, so a place's address is one more than theirs. */
enum { ADDRESS_BIAS = 1 };

/* transfers.c: */

const char *transfer_post(struct fabric_op *op);
void transfer_cancel(struct fabric_op *receive);
bool transfers_poll(struct endpoint *endpoint, void (*failed)(const char *cause));
