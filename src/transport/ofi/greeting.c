/* Questions and answers. The first pair introduces two processes; later ones show that a peer is still there, which a
 * provider does not always say, and never says by name for a message that was injected. */
#include "transport/ofi/packets.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/settings.h"
#include "boot/jobs.h"
#include "transport/stream/network.h"
#include "transport/stream/spelling.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A process of another job ignores questions until it has been told of this one. */
enum { ASK_AGAIN_AFTER = 10 * MILLISECOND };

struct greeting {
    struct process_name name;
    uint32_t alias; /* the sender's number for the receiver */
    bool attentive;
    uint8_t address[FABRIC_ADDRESS_LIMIT];
};

/* As text, a card is the provider, the host and the address in hexadecimal, joined by commas. */
struct card {
    char text[BOOT_VALUE_LIMIT], *provider, *host;
    uint8_t address[FABRIC_ADDRESS_LIMIT];
};

_Static_assert(2 * (FABRIC_NAME_LIMIT + FABRIC_ADDRESS_LIMIT) + HOST_NAME_MAX + 3 <= BOOT_VALUE_LIMIT,
               "a card fits a value");

static const char key[] = FABRIC_CARD_KEY;
static char suspicion[128];
static int64_t check_at;

int greetings_write_card(char *text, size_t capacity)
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

    greetings_write_card(text, sizeof text);
    return boot_put(key, text);
}

static void card_fetch(const struct connection *connection, struct card *card)
{
    char *digits = card->text;

    *card = (struct card){0};
    connection_fetch_card(connection, key, card->text);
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
static void check_lent_body(const struct station *station)
{
    if (station->body_announced && has_unreadable_page(station->connection.lent))
        connection_fail_for_buffer(&station->connection, true);
}

void station_fail(struct connection *connection, const char *cause)
{
    const struct station *station = station_of(connection);
    struct card card = {.host = "this host"};
    char host[BOOT_VALUE_LIMIT + FABRIC_NAME_LIMIT + 8], advice[512];

    check_lent_body(station);
    if (station->receiving_body && strstr(cause, strerror(EFAULT)))
        connection_fail_for_buffer(connection, false);
    if (connection->process != job.rank)
        card_fetch(connection, &card);
    snprintf(host, sizeof host, "%s over %s", card.host, fabric.facts.name);
    snprintf(advice, sizeof advice, "%s. Check that rank, its host and the fabric between the two.", cause);
    connection_lose(connection, station->sending_body || station->receiving_body, host, advice);
}

static void learn_address(struct station *station, const void *address)
{
    const char *cause = fabric.provider->insert(address, &station->address);

    if (cause)
        error_fatal("%s refuses the address of rank %d: %s. Check the fabric.", fabric.facts.name,
                    station->connection.process, cause);
}

uint64_t station_address(struct station *station)
{
    if (LIKELY(station->address != FABRIC_ANYONE))
        return station->address;
    if (station->connection.process == job.rank) {
        learn_address(station, fabric.facts.address);
        return station->address;
    }

    struct card card;

    card_fetch(&station->connection, &card);
    if (strcmp(card.provider, fabric.label) != 0)
        error_fatal(
            "the provider is %s here, but %s for rank %d on %s. Name one that both have in GODWIT_OFI_PROVIDER.",
            fabric.label, card.provider, station->connection.process, card.host);
    learn_address(station, card.address);
    return station->address;
}

static void ask(struct station *station)
{
    station->owes_question = true;
    station->written = false;
    station->asked_at = clock_now();
    packets_push(&station->connection);
}

bool station_ready(struct station *station)
{
    if (LIKELY(station->introduced))
        return true;
    if (!station->asked_at) {
        ask(station);
    } else if (station->connection.process >= job.size && clock_now() - station->greeted_at > ASK_AGAIN_AFTER) {
        station->owes_question = true;
    }
    return false;
}

static bool greet(struct station *station, enum packet_kind kind)
{
    struct greeting greeting = {
        process_name(job.rank), (uint32_t)station->connection.process, settings.progress != PROGRESS_MANUAL, {0}};

    memcpy(greeting.address, fabric.facts.address, fabric.facts.address_bytes);
    station->greeted_at = clock_now();
    return packet_send(station, packet_tag(kind, 0, 0), &greeting, sizeof greeting, true);
}

bool greetings_flush(struct station *station)
{
    station->owes_answer = station->owes_answer && !greet(station, PACKET_ANSWER);
    station->owes_question = station->owes_question && !greet(station, PACKET_QUESTION);
    return !station->owes_answer && !station->owes_question;
}

void greeting_take(enum packet_kind kind, const void *bytes, size_t count)
{
    struct greeting greeting;

    memcpy(&greeting, bytes, sizeof greeting);

    int process = count == sizeof greeting ? process_named(greeting.name) : -1;

    if (process < 0 || connection_to(process)->gone)
        return;

    struct station *station = station_to(process);

    if (station->address == FABRIC_ANYONE)
        learn_address(station, greeting.address);
    station->alias = greeting.alias;
    station->attentive = greeting.attentive;
    /* Messages that the fabric matches bypass the connection, and their sender too must hear that this one leaves. */
    station->introduced = station->connection.used = true;
    station->owes_answer |= kind == PACKET_QUESTION;
    station->asked_at = 0;
    packets_push(&station->connection);
}

void greetings_check(int64_t now)
{
    int64_t timeout = settings.link_timeout * SECOND;

    if (now < check_at)
        return;
    check_at = now + timeout / 8;
    LIST_EACH (node, &connections) {
        struct station *station = CONTAINER_OF(node, struct station, connection.all);
        /* With no thread of its own, a process may rightly leave a question, or its answer, unread for any time. */
        bool punctual = settings.progress != PROGRESS_MANUAL && (station->attentive || !station->introduced);

        check_lent_body(station);
        if (station->connection.decoder.ended)
            station->asked_at = 0;
        else if (!station->asked_at && station->written)
            ask(station);
        else if (station->asked_at && punctual && now - station->asked_at > timeout)
            station_fail(&station->connection,
                         *suspicion ? suspicion : "it has been silent for longer than GODWIT_LINK_TIMEOUT");
    }
}

void greetings_suspect_all(const char *cause)
{
    snprintf(suspicion, sizeof suspicion, "%s", cause);
    LIST_EACH (node, &connections)
        CONTAINER_OF(node, struct station, connection.all)->written = true;
    check_at = 0;
}
