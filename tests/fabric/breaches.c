/* Uses libfabric directly, with itself as the peer, to show that the mock refuses what it should. With the argument
 * "none" it keeps every rule. Any other argument names the one rule that it breaks. */
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))
#define POST(call) \
    for (ssize_t code; (code = (call)); fi_cq_read(queue, &(struct fi_cq_tagged_entry){0}, 1)) \
    CHECK(code == -FI_EAGAIN)

static const char *broken;
static struct fi_info *info;
static struct fid_domain *domain;
static struct fid_cq *queue;
static struct fid_ep *endpoint;
static fi_addr_t self;
static struct fi_context2 context;
static uint64_t local[1 << 14], remote[1 << 14];
static struct fid_mr *local_region, *remote_region;

static bool breaks(const char *rule)
{
    return !strcmp(broken, rule);
}

static void open_endpoint(void)
{
    struct fi_info *hints = fi_allocinfo();
    struct fid_fabric *fabric;
    struct fid_av *peers;
    char address[128];

    hints->caps = FI_TAGGED | FI_RMA | (breaks("capability") ? 0 : FI_ATOMIC);
    hints->mode = breaks("mode") ? FI_CONTEXT : FI_CONTEXT | FI_CONTEXT2;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->domain_attr->mr_mode |= breaks("mr_mode") ? 0 : FI_MR_ENDPOINT;
    hints->fabric_attr->prov_name = getenv("TEST_POSE");
    CHECK(!fi_getinfo(FI_VERSION(1, 11), NULL, NULL, 0, hints, &info));
    CHECK(!fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(!fi_domain(fabric, info, &domain, NULL));
    CHECK(!fi_av_open(domain, &(struct fi_av_attr){0}, &peers, NULL));
    CHECK(!fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED}, &queue, NULL));
    CHECK(!fi_endpoint(domain, info, &endpoint, NULL));
    CHECK(!fi_ep_bind(endpoint, &peers->fid, 0));
    CHECK(!fi_ep_bind(endpoint, &queue->fid, FI_TRANSMIT | FI_RECV));
    CHECK(!fi_enable(endpoint));
    CHECK(!fi_getname(&endpoint->fid, address, &(size_t){sizeof address}));
    CHECK(fi_av_insert(peers, address, 1, &self, 0, NULL) == 1);
}

/* Returns the key. */
static uint64_t register_memory(void *buffer, uint64_t access, uint64_t key, struct fid_mr **region)
{
    CHECK(!fi_mr_reg(domain, buffer, sizeof local, access, 0, key, 0, region, NULL));
    key = fi_mr_key(*region);
    if (!(info->domain_attr->mr_mode & FI_MR_ENDPOINT) || breaks("enable"))
        return key;
    CHECK(breaks("bind") || !fi_mr_bind(*region, &endpoint->fid, 0));
    CHECK(!fi_mr_enable(*region));
    return breaks("early_key") ? key : fi_mr_key(*region);
}

static void complete(void)
{
    struct fi_cq_tagged_entry entry;
    ssize_t code;

    while ((code = fi_cq_read(queue, &entry, 1)) == -FI_EAGAIN)
        ;
    CHECK(code == 1 && entry.op_context == &context);
}

static void write_and_read(struct fi_rma_iov place)
{
    void *descriptor = breaks("descriptor") ? NULL : fi_mr_desc(local_region);
    struct iovec part = {breaks("buffer") ? remote : local, place.len};
    struct fi_msg_rma message = {&part, &descriptor, 1, self, &place, 1, breaks("no_context") ? NULL : &context, 0};

    /* This also connects. */
    POST(fi_readmsg(endpoint, &message, FI_COMPLETION));
    complete();
    local[0] = 40;
    POST(fi_writemsg(endpoint, &message, FI_COMPLETION | (breaks("delivery") ? 0 : FI_DELIVERY_COMPLETE)));
    if (breaks("shared_context"))
        fi_writemsg(endpoint, &message, FI_COMPLETION);
    if (breaks("changed_context"))
        context.internal[7] = NULL;
    if (breaks("early_close"))
        fi_close(&local_region->fid);
    complete();
    local[0] = 0;
    POST(fi_readmsg(endpoint, &message, FI_COMPLETION));
    complete();
    CHECK(local[0] == 40);
}

static void add_and_swap(struct fi_rma_ioc place)
{
    void *descriptor = fi_mr_desc(local_region), *result_descriptor = breaks("result") ? NULL : descriptor;
    struct fi_ioc operand = {&local[0], 1}, compare = {&local[1], 1}, result = {&local[2], 1};
    struct fi_msg_atomic message = {&operand, &descriptor, 1, self, &place, 1, FI_UINT64, FI_SUM, &context, 0};

    local[0] = 2;
    local[1] = 44;
    POST(fi_atomicmsg(endpoint, &message, FI_COMPLETION));
    complete();
    POST(fi_fetch_atomicmsg(endpoint, &message, &result, &result_descriptor, 1, FI_COMPLETION));
    complete();
    CHECK(local[2] == 42);
    message.op = FI_CSWAP;
    POST(fi_compare_atomicmsg(endpoint, &message, &compare, &descriptor, 1, &result, &descriptor, 1, FI_COMPLETION));
    complete();
    CHECK(local[2] == 44 && remote[0] == 2);
}

int main(int count, char **words)
{
    CHECK(count == 2);
    broken = words[1];
    open_endpoint();
    register_memory(local, breaks("local_access") ? FI_SEND : FI_READ | FI_WRITE, 1, &local_region);

    uint64_t wanted = breaks("taken_key") ? 1 : 2 + ((uint64_t)breaks("long_key") << 32);
    uint64_t key = register_memory(remote, FI_REMOTE_READ | (breaks("remote_access") ? 0 : FI_REMOTE_WRITE), wanted,
                                   &remote_region);
    bool is_virtual = info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    uint64_t start = is_virtual != breaks("address") ? (uintptr_t)remote : 0;

    if (breaks("stale_key"))
        fi_close(&remote_region->fid);
    write_and_read(
        (struct fi_rma_iov){start, breaks("length") ? sizeof local : 8192, breaks("own_key") ? wanted : key});
    add_and_swap((struct fi_rma_ioc){start + breaks("alignment"), 1, key});
    POST(fi_tinject(endpoint, local, info->tx_attr->inject_size + breaks("inject"), self,
                    (uint64_t)breaks("tag") << 48));
    if (!breaks("bound"))
        CHECK(!fi_close(&local_region->fid) && !fi_close(&remote_region->fid));
    CHECK(!fi_close(&endpoint->fid));
    return 0;
}
