/* Questions and answers. The first pair introduces two processes; later ones show that a peer is still there, which a
 * provider does not always say, and never says by name for a message that was injected. */
#include "transport/ofi/packets.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/random.h"
#include "base/settings.h"
#include "transport/stream/network.h"
#include "transport/stream/spelling.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A process of another job ignores questions until it has been told of this one. */
enum { ASK_AGAIN_AFTER = 10 * MILLISECOND };

/* As text, a business card is the provider, the host and the address in hexadecimal, joined by commas. */
struct business_card {
    char text[BOOT_VALUE_LIMIT], *provider, *host;
    uint8_t address[FABRIC_ADDRESS_LIMIT];
};

_Static_assert(2 * (FABRIC_NAME_LIMIT + FABRIC_ADDRESS_LIMIT) + HOST_NAME_MAX + 3 <= BOOT_VALUE_LIMIT,
               "a business card fits a value");

static const char key[] = FABRIC_BUSINESS_CARD_KEY;
static char suspicion[128];
static int64_t check_at;
static uint32_t alias_mask;

uint32_t alias_of(int process)
{
    return (uint32_t)process ^ alias_mask;
}

struct fabric_peer *peer_with_alias(uint32_t alias)
{
    uint32_t process = alias ^ alias_mask;
    struct fabric_peer *peer = process < (uint32_t)processes_known() ? fabric_peer_to((int)process) : NULL;

    /* Packets may overtake the answer to this side's question. */
    return peer && (peer->introduced || peer->greeted_at) ? peer : NULL;
}

int greetings_write_business_card(char *text, size_t capacity)
{
    char host[HOST_NAME_MAX + 1] = "", address[2 * FABRIC_ADDRESS_LIMIT + 1];

    gethostname(host, sizeof host - 1);
    spell_name(host, host);
    spell_bytes(address, fabric.facts.address, fabric.facts.address_bytes);
    snprintf(text, capacity, "%s,%s,%s", fabric.label, host, address);
    return OK;
}

int greetings_publish(void)
{
    char text[BOOT_VALUE_LIMIT];

    alias_mask = (uint32_t)random_bits();
    greetings_write_business_card(text, sizeof text);
    return boot_put(key, text);
}

static void business_card_fetch(const struct connection *connection, struct business_card *card)
{
    char *digits = card->text;

    *card = (struct business_card){0};
    connection_fetch_business_card(connection, key, card->text);
    card->provider = strsep(&digits, ",");
    card->host = strsep(&digits, ",");
    if (!digits)
        error_fatal(DAMAGED_CARD, connection->process, BOOT_VALUE_LIMIT);
    unspell_bytes(card->address, digits, MIN(strlen(digits) / 2, sizeof card->address));
}

static bool has_unreadable_page(struct iovec memory)
{
    for (size_t at = 0; at < memory.iov_len + PAGE_BYTES - 1; at += PAGE_BYTES) {
        struct iovec byte = {(char *)memory.iov_base + MIN(at, memory.iov_len - 1), 1};

        if (process_vm_readv(getpid(), &(struct iovec){&(char){0}, 1}, 1, &byte, 1, 0) < 0)
            return errno == EFAULT;
    }
    return false;
}

/* Given a bad buffer, a provider may blame the peer, or try for ever. */
void check_sent_buffer(const struct fabric_peer *peer, struct iovec memory)
{
    if (has_unreadable_page(memory))
        connection_fail_for_buffer(&peer->connection, true);
}

static void check_lent_body(const struct fabric_peer *peer)
{
    if (peer->body_announced)
        check_sent_buffer(peer, peer->connection.lent);
}

void fabric_peer_fail(struct connection *connection, const char *cause)
{
    const struct fabric_peer *peer = fabric_peer_of(connection);
    struct business_card card = {.host = "this host"};
    char host[BOOT_VALUE_LIMIT + FABRIC_NAME_LIMIT + 8], advice[512];

    check_lent_body(peer);
    if ((peer->receiving_body || peer->accesses) && strstr(cause, strerror(EFAULT)))
        connection_fail_for_buffer(connection, false);
    if (connection->process != job.rank)
        business_card_fetch(connection, &card);
    snprintf(host, sizeof host, "%s over %s", card.host, fabric.rails[peer->rail].name);
    snprintf(advice, sizeof advice, "%s. Check that rank, its host and the fabric between the two.", cause);
    connection_lose(connection, peer->sending_body || peer->receiving_body || peer->accesses, host, advice);
}

uint64_t address_learn(const struct fabric_peer *peer, enum rail rail, const void *address)
{
    uint64_t known;
    const char *cause = fabric.provider->insert(rail, address, &known);

    if (cause)
        error_fatal("%s refuses the address of rank %d: %s. Check the fabric.", fabric.rails[rail].name,
                    peer->connection.process, cause);
    return known;
}

uint64_t fabric_peer_address(struct fabric_peer *peer)
{
    if (LIKELY(peer->address != FABRIC_ANYONE))
        return peer->address;
    if (peer->connection.process == job.rank)
        return peer->address = address_learn(peer, RAIL_MAIN, fabric.facts.address);

    struct business_card card;

    business_card_fetch(&peer->connection, &card);
    if (strcmp(card.provider, fabric.label) != 0)
        error_fatal(
            "the provider is %s here, but %s for rank %d on %s. Name one that both have in GODWIT_OFI_PROVIDER.",
            fabric.label, card.provider, peer->connection.process, card.host);
    return peer->address = address_learn(peer, RAIL_MAIN, card.address);
}

static void ask(struct fabric_peer *peer)
{
    peer->owes_question = true;
    peer->written = false;
    peer->asked_at = clock_now();
    packets_push(&peer->connection);
}

bool fabric_peer_ready(struct fabric_peer *peer)
{
    if (LIKELY(peer->introduced))
        return true;
    if (!peer->asked_at) {
        ask(peer);
    } else if (peer->connection.process >= job.size && clock_now() - peer->greeted_at > ASK_AGAIN_AFTER) {
        peer->owes_question = true;
    }
    return false;
}

static bool greet(struct fabric_peer *peer, enum packet_kind kind)
{
    struct greeting greeting = {
        process_name(job.rank), alias_of(peer->connection.process), settings.progress != PROGRESS_MANUAL, {0}};

    memcpy(greeting.address, fabric.facts.address, fabric.facts.address_bytes);
    peer->greeted_at = clock_now();
    return packet_send(peer, peer->rail, packet_tag(kind, 0, 0), &greeting, sizeof greeting, true);
}

bool greetings_flush(struct fabric_peer *peer)
{
    peer->owes_answer = peer->owes_answer && !greet(peer, PACKET_ANSWER);
    peer->owes_question = peer->owes_question && !greet(peer, PACKET_QUESTION);
    return !peer->owes_answer && !peer->owes_question;
}

void greeting_take(enum packet_kind kind, const void *bytes, size_t count)
{
    struct greeting greeting;

    memcpy(&greeting, bytes, sizeof greeting);

    int process = count == sizeof greeting ? process_named(greeting.name) : -1;

    if (process < 0 || connection_to(process)->gone)
        return;

    struct fabric_peer *peer = fabric_peer_to(process);

    if (peer->address == FABRIC_ANYONE)
        peer->address = address_learn(peer, RAIL_MAIN, greeting.address);
    peer->alias = greeting.alias;
    peer->attentive = greeting.attentive;
    /* Messages that the fabric matches bypass the connection, and their sender too must hear that this one leaves. */
    peer->introduced = peer->connection.used = true;
    peer->owes_answer |= kind == PACKET_QUESTION;
    peer->asked_at = 0;
    packets_push(&peer->connection);
}

void greetings_check(int64_t now)
{
    int64_t timeout = settings.link_timeout * SECOND;

    if (now < check_at)
        return;
    check_at = now + timeout / 8;
    LIST_EACH (node, &connections) {
        struct fabric_peer *peer = CONTAINER_OF(node, struct fabric_peer, connection.all);
        /* With no thread of its own, a process may rightly leave a question, or its answer, unread for any time. */
        bool punctual = settings.progress != PROGRESS_MANUAL && (peer->attentive || !peer->introduced);

        check_lent_body(peer);
        if (peer->connection.decoder.ended)
            peer->asked_at = 0;
        else if (!peer->asked_at && peer->written)
            ask(peer);
        else if (peer->asked_at && punctual && now - peer->asked_at > timeout)
            fabric_peer_fail(&peer->connection,
                             *suspicion ? suspicion : "it has been silent for longer than GODWIT_LINK_TIMEOUT");
    }
}

void greetings_suspect_all(const char *cause)
{
    snprintf(suspicion, sizeof suspicion, "%s", cause);
    LIST_EACH (node, &connections)
        CONTAINER_OF(node, struct fabric_peer, connection.all)->written = true;
    check_at = 0;
}
