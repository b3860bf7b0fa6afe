/* stranger PROVIDER PORT greets|silent: a process of no job, for test_strangers.py.
 *
 * It sends well-formed packets to that port on loopback, as if from rank 1 and with the plain rank as its alias. It may
 * first greet under an id that is not the job's. It ends once the other side's provider has taken them all. */
#include "p2p/wire/header.h"
#include "transport/ofi/packets.h"

#include <arpa/inet.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>
#include <string.h>

#undef NDEBUG
#include <assert.h>

/* More serial numbers than the job has used, so that one is the next. */
enum { POSED_RANK = 1, SERIALS_TRIED = 32 };

static struct fid_ep *endpoint;
static struct fid_cq *completions;
static fi_addr_t target;

static void endpoint_open(const char *provider, uint16_t port)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    struct fi_info *hints = fi_allocinfo(), *info;
    struct fid_fabric *opened;
    struct fid_domain *domain;
    struct fid_av *peers;

    hints->caps = FI_TAGGED;
    hints->ep_attr->type = FI_EP_RDM;
    hints->fabric_attr->prov_name = strdup(provider);
    assert(!fi_getinfo(FI_VERSION(1, 11), "127.0.0.1", NULL, FI_SOURCE, hints, &info));
    assert(!fi_fabric(info->fabric_attr, &opened, NULL));
    assert(!fi_domain(opened, info, &domain, NULL));
    assert(!fi_av_open(domain, &(struct fi_av_attr){.type = FI_AV_UNSPEC}, &peers, NULL));
    assert(!fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &completions, NULL));
    assert(!fi_endpoint(domain, info, &endpoint, NULL));
    assert(!fi_ep_bind(endpoint, &peers->fid, 0));
    assert(!fi_ep_bind(endpoint, &completions->fid, FI_TRANSMIT | FI_RECV));
    assert(!fi_enable(endpoint));
    assert(fi_av_insert(peers, &address, 1, &target, 0, NULL) == 1);
    fi_freeinfo(hints);
    fi_freeinfo(info);
}

static void deliver(uint64_t tag, void *bytes, size_t count)
{
    struct fi_msg_tagged message = {&(struct iovec){bytes, count}, .iov_count = 1, .addr = target, .tag = tag};
    struct fi_cq_entry entry;
    ssize_t code;

    while ((code = fi_tsendmsg(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)) == -FI_EAGAIN)
        fi_cq_read(completions, &entry, 1);
    assert(!code);
    while ((code = fi_cq_read(completions, &entry, 1)) == -FI_EAGAIN)
        ;
    assert(code == 1);
}

static void greet(void)
{
    struct greeting greeting = {.name = {.job = 1, .rank = POSED_RANK}, .attentive = true};

    assert(!fi_getname(&endpoint->fid, greeting.address, &(size_t){sizeof greeting.address}));
    deliver(packet_tag(PACKET_QUESTION, 0, 0), &greeting, sizeof greeting);
}

/* An eager message of -1, with tag 0 in MPI_COMM_WORLD. */
static void send_frame(unsigned serial)
{
    struct __attribute__((packed)) {
        uint8_t kind;
        struct envelope envelope;
        int body;
    } frame = {FRAME_EAGER, {.source = POSED_RANK}, -1};
    uint8_t packet[PREFIX_LIMIT + sizeof frame];
    size_t prefix = framing_write_prefix(packet, sizeof frame - sizeof frame.body, sizeof frame.body);

    memcpy(packet + prefix, &frame, sizeof frame);
    deliver(packet_tag(PACKET_STREAM, serial, POSED_RANK), packet, prefix + sizeof frame);
}

int main(int count, char **arguments)
{
    assert(count == 4);
    endpoint_open(arguments[1], (uint16_t)strtol(arguments[2], NULL, 10));
    if (!strcmp(arguments[3], "greets"))
        greet();
    for (unsigned serial = 0; serial < SERIALS_TRIED; serial++)
        send_frame(serial);
    return 0;
}
