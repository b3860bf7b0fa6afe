/* A peer's stream of frames, through the real decoder, checks and handlers, while sends and receives are under way.
 * The first byte of an input says how long each read is. */
#include "fuzz.h"

#include "boot/boot.h"
#include "p2p/engine.h"
#include "p2p/progress/progress.h"
#include "p2p/protocol/admit.h"
#include "p2p/protocol/grant.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"
#include "p2p/wire/outbox.h"

#define ZEROS "\0\0\0\0"
#define NUMBER(low) low "\0\0\0" ZEROS
#define ENVELOPE(tag) ZEROS ZEROS ZEROS tag "\0\0\0"
#define RTS(length, tag, withholds) "\x11\x09\0\0\0" NUMBER(length) NUMBER("\0") ENVELOPE(tag) withholds NUMBER("\0")
#define PIPELINED(length, tag) "\x1b" ZEROS NUMBER(length) NUMBER("\0") ENVELOPE(tag)
#define CTS(id, length) "\x07\x1b\x12" id "\0\0\0" length NUMBER("\0") ZEROS "\1\0"

/* The requests are numbered downwards from here, in the order of requests_start. */
enum { FIRST_ID = 0x20 };

const struct fuzz_seed fuzz_seeds[] = {
    /* Eager: a whole envelope, a new tag and a cached envelope. Then THROTTLE, RESUME and the end. */
    FUZZ_TEXT("\xff\x1f\x11\x10" ENVELOPE("\1") "one\x1c\x08\2\0\0\0two\x18\x01six"
                                                "\x04\x18" ZEROS "\x04\x19" ZEROS "\x07\0"),
    /* RTS frames that are followed by their data, in place and not. */
    FUZZ_TEXT("\2\x07\x2e" RTS("\x10", "\1", "\0") "\x44\x13\x20\0\0\0first 8.\x44\x13\x20\0\0\0second 8"),
    FUZZ_TEXT("\7\x07\x2e" RTS("\x7f", "\5", "\1") "\x64\x13\x1e\0\0\0twelve bytes"),
    /* An RTS that holds its data, and one that is asked back. */
    FUZZ_TEXT("\x40\x1f\x2e" RTS("\3", "\7", "\0") "all\x07\x2e" RTS("\x7f", "\7", "\1") "\x04\x16\x09\0\0\0"),
    /* Pipelined messages: one that fits its receive, one that does not, and one with none. */
    FUZZ_TEXT("\5\x1f\x25" PIPELINED("\3", "\2") "one\x6f\x25" PIPELINED(
        "\x0d", "\5") "thirteen long\x1f\x25" PIPELINED("\3", "\7") "two"),
    /* A grant, its recall, and the return of one that was never made. */
    FUZZ_TEXT("\3\x04\x1e\0\0\1\0\x04\x1e" ZEROS "\x04\x1f" ZEROS),
    /* Answers to the sends. */
    FUZZ_TEXT("\x10\x04\x14\x1d\0\0\0" CTS("\x1c", "\xa0\x86\1\0" ZEROS) "\x04\x17\x1b\0\0\0"),
    FUZZ_TEXT("\0" CTS("\x1d", NUMBER("\x0c")) CTS("\x1b", NUMBER("\x40"))),
    {0},
};

enum { PEER = 0, RECEIVES = 3, REQUESTS = 6, SHORT = 12, LONG = 100000, GUARD = 64 };

static const size_t rooms[RECEIVES] = {16, LONG, SHORT};
static const uint8_t outgoing[LONG] = {1}, untouched[GUARD];
static uint8_t incoming[RECEIVES][GUARD + LONG + GUARD];

static const struct frame_sink sink = {admit_frame, receive_frame, NULL};
static struct team team = {.object.references = 1};
static struct request *requests[REQUESTS];
static struct link *peer, fresh_link;
static struct decoder decoder;

static void push_nothing(struct connection *connection)
{
    (void)connection;
}

static const struct network silence = {.connection_bytes = sizeof(struct connection), .push = push_nothing};

/* Opens the engine alone, and turns the link to itself into one whose connection sends nothing. */
static void engine_prepare(void)
{
    setenv("GODWIT_PROGRESS", "manual", true);
    setenv("GODWIT_UNEXPECTED_LIMIT", "1000", true);
    FUZZ_CHECK(engine_open() == 0);
    datatype_open();
    network = &silence;
    connections_open(&sink);
    peer = link_to(PEER);
    peer->route = (struct route){.can = {.coalesce = true, .send_in_place = true}, .connection = connection_to(PEER)};
    peer->allowance = INT32_MAX;
    fresh_link = *peer;
    job.rank = 1;
}

static void requests_start(void)
{
    for (int i = 0; i < RECEIVES; i++)
        requests[i] = receive_begin(&team, (struct envelope){0, 0, i == RECEIVES - 1 ? ANY : i + 1},
                                    buffer_of_bytes(incoming[i] + GUARD, rooms[i]));
    /* As for a datatype with gaps, the decoder gets no place to read into. */
    requests[RECEIVES - 1]->plain_room = 0;
    for (int i = RECEIVES; i < REQUESTS; i++)
        requests[i] = send_post(&team, (struct address){PEER, {0, 1, i}},
                                buffer_of_bytes(outgoing, i == RECEIVES ? SHORT : LONG), SEND_SYNCHRONOUS);
    requests[REQUESTS - 1]->kind->cancel(requests[REQUESTS - 1]);
    for (int i = 0; i < REQUESTS; i++)
        FUZZ_CHECK(requests[i]->id == FIRST_ID - (uint32_t)i);
}

static void answers_discard(void)
{
    struct connection *connection = peer->route.connection;

    do {
        size_t offset = (uintptr_t)connection->lent.iov_base - (uintptr_t)outgoing;

        FUZZ_CHECK(!connection->lent.iov_len || (offset < LONG && connection->lent.iov_len <= LONG - offset));
        connection->end = connection->lent.iov_len = 0;
    } while (progress_run_deferred());
}

static void requests_end(void)
{
    FUZZ_CHECK(!outbox_busy());
    for (int i = REQUESTS; i-- > 0;) {
        struct request *request = requests[i];
        bool active = request->state == REQUEST_ACTIVE;

        if (active && request->stage == STAGE_QUEUED)
            request->kind->cancel(request);
        else if (active)
            progress.transfers--;
        request_free(request);
    }
    if (peer->cancels)
        list_remove(&peer->cancelling);
    if (peer->arrival.moved < peer->arrival.length && peer->arrival.message) {
        progress.transfers--;
        free(peer->arrival.message);
    }
    FUZZ_CHECK(!progress.transfers && team.object.references == 1);
    coalesce_end_bursts();
    LIST_EACH (node, &unexpected.order) {
        struct message *message = CONTAINER_OF(node, struct message, entry.order);

        match_remove(&unexpected, &message->entry);
        list_detach(&peer->throttling);
        unexpected_free(message);
    }
    grant_take_frame(peer, &(struct control){.kind = FRAME_GRANT_RETURN});
    *peer = fresh_link;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    bool good = true;

    if (!peer)
        engine_prepare();
    requests_start();
    free(decoder.spare);
    decoder = (struct decoder){0};
    for (size_t at = 1, count; at < length && good; at += count) {
        struct iovec room[2];

        count = 0;
        for (int part = 0, parts = decoder_room(&decoder, room); part < parts; part++) {
            size_t piece = MIN(MIN(bytes[0] + 1U, length - at) - count, room[part].iov_len);

            memcpy(room[part].iov_base, bytes + at + count, piece);
            count += piece;
        }
        FUZZ_CHECK(count > 0);
        good = decoder_take(&decoder, count, PEER, &sink);
        answers_discard();
    }
    for (const struct fuzz_seed *seed = fuzz_seeds; seed->bytes && !good; seed++)
        FUZZ_CHECK(seed->length != length || memcmp(seed->bytes, bytes, length) != 0);
    for (int i = 0; i < RECEIVES; i++)
        FUZZ_CHECK(!memcmp(incoming[i], untouched, GUARD) && !memcmp(incoming[i] + GUARD + rooms[i], untouched, GUARD));
    answers_discard();
    requests_end();
    return 0;
}
