/* A mock of the providers whose adapters are not at hand. Preloaded, it answers to the name in TEST_POSE, demands that
 * provider's modes and limits, and aborts at a breach of one. The work is done by tcp;ofi_rxm on loopback, so the mock
 * shows nothing of an adapter's speed, of its progress with no CPU, or of how its atomics meet the CPU's.
 *
 * The ranks share the folder TEST_POSE_FOLDER, so that an origin can check its access to a target's region. */
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>

struct pose {
    const char *name;
    uint64_t caps, mode, order;
    size_t ordered_bytes;
    int mr_mode, mr_mode_if_offered;
    size_t key_bytes, inject_bytes, message_bytes, parts;
    int tag_bits;
    bool has_descriptor, orders_on_request;
    bool is_lax; /* it ignores the order that is asked for, and reports the memory mode of libfabric 1.4 */
};

/* What was agreed when the domain was opened, and the objects below. */
extern struct posed {
    const struct pose *pose;
    uint64_t caps, order;
    int mr_mode;
    struct fid_av *peers;
    struct fid_ep *endpoint;
    bool is_enabled;
    struct fi_ops_mr memory;
    struct fi_ops_tagged tagged;
    struct fi_ops_rma rma;
    struct fi_ops_atomic atomic;
    struct fi_ops_cq queue;
} posed;

/* poses.c */
const struct pose *pose_named(const char *name);
struct fi_info *pose_offer(const struct pose *pose, const struct fi_info *hints, struct fi_info *info);

/* objects.c */
__attribute__((noreturn, format(printf, 1, 2))) void breach(const char *format, ...);
#define DEMAND(condition, ...) ((condition) ? (void)0 : breach(__VA_ARGS__))

/* Every call on the domain begins with this, which catches two threads in it at once. */
#define ALONE() __attribute__((cleanup(domain_leave), unused)) bool alone_ = domain_enter()
bool domain_enter(void);
void domain_leave(const bool *entered);

/* regions.c */
struct region;
extern const struct fi_ops_mr region_calls;
void regions_announce(int port);
bool regions_are_bound(void);
/* Returns NULL if the provider needs no region for the buffer and none was given. */
struct region *region_of_buffer(void *descriptor, const void *buffer, size_t bytes, uint64_t access);
void region_count_use(struct region *region, int change);
/* Checks an access to a peer's region, and returns it as the provider below knows it. */
struct fi_rma_iov region_of_peer(fi_addr_t peer, struct fi_rma_iov place, uint64_t access);

/* completions.c */
struct operation {
    void *context;
    struct region *regions[3];
    bool lends_context;
};

extern const struct fi_ops_cq completion_calls;
void operation_check(const struct operation *operation);
void operation_begin(const struct operation *operation);
/* The write lands some polls from now. */
void write_hold(const struct fi_msg_rma *message, uint64_t flags);
bool writes_are_held(void);

/* transfers.c */
extern const struct fi_ops_tagged tagged_calls;
extern const struct fi_ops_rma rma_calls;
extern const struct fi_ops_atomic atomic_calls;
