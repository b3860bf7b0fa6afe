/* What connections cost in memory, over a stand-in network that hands each one's bytes back to its own decoder. */
#include "../mpi/heap.h"
#include "../random.h"
#include "p2p/wire/link.h"
#include "transport/stream/network.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    PEERS = 10000,
    IDLE_PEER_LIMIT = 2048,
    POOL_LIMIT = 512 << 10,
    LEAST_BUFFER = 256,
    MALLOC_OVERHEAD = 2 * CACHE_LINE
};

static uint8_t pattern[PEERS + FRAME_BODY_LIMIT];
static struct network stand_in;
static long frames_under_way, heap_at_start;

static bool admit(int process, const uint8_t *header, size_t header_bytes, size_t body_bytes, void **place)
{
    (void)header, (void)body_bytes, (void)place;
    return header_bytes == 1 + (size_t)process % FRAME_HEADER_LIMIT;
}

static bool deliver(int process, const uint8_t *header, struct body body)
{
    assert_false(memcmp(header, pattern + process, 1 + (size_t)process % FRAME_HEADER_LIMIT));
    assert_false(memcmp(body.data, pattern + process, body.bytes));
    frames_under_way--;
    return true;
}

static void fail_at_once(struct connection *connection, const char *cause)
{
    fail_msg("connection %d: %s", connection->process, cause);
}

static int peers_open(void **state)
{
    static const struct frame_sink sink = {admit, deliver, NULL};
    uint64_t seed = random_seed(1);

    (void)state;
    for (size_t at = 0; at < sizeof pattern; at++)
        pattern[at] = (uint8_t)random_next(&seed);
    stand_in = (struct network){.connection_bytes = MAX(tcp_network.connection_bytes, fabric_network.connection_bytes),
                                .fail = fail_at_once};
    network = &stand_in;
    job.size = PEERS;
    heap_at_start = allocated();
    connections_open(&sink);
    for (int process = 0; process < PEERS; process++)
        connection_to(process);
    return 0;
}

static void frame_send(int process, size_t body_bytes)
{
    size_t header_bytes = 1 + (size_t)process % FRAME_HEADER_LIMIT;
    struct frame frame = connection_reserve(connection_to(process), header_bytes, body_bytes);

    assert_non_null(frame.header);
    memcpy(frame.header, pattern + process, header_bytes);
    memcpy(frame.body, pattern + process, body_bytes);
    frames_under_way++;
}

static void bytes_carry(int process, size_t most)
{
    struct connection *connection = connection_to(process);

    for (size_t left = MIN(most, connection_unsent(connection)), count; left; left -= count) {
        struct iovec room[2];

        decoder_room(&connection->decoder, room);
        count = MIN(left, room->iov_len);
        memcpy(room->iov_base, connection->bytes + connection->start, count);
        connection_advance(connection, count);
        assert_true(connection_take(connection, count));
    }
}

/* Every frame is cut in two, so that each decoder has part of one to keep. */
static void an_idle_peer_is_small_after_an_all_to_all(void **state)
{
    static const size_t lengths[] = {8, 300, 5000, FRAME_BODY_LIMIT};
    enum { AT_ONCE = 100 };

    (void)state;
    for (int first = 0; first < PEERS; first += AT_ONCE) {
        for (int process = first; process < first + AT_ONCE; process++)
            for (size_t i = 0; i <= (size_t)process % COUNT_OF(lengths); i++)
                frame_send(process, lengths[i]);
        for (int process = first; process < first + AT_ONCE; process++)
            bytes_carry(process, connection_unsent(connection_to(process)) / 2);
        for (int process = first; process < first + AT_ONCE; process++)
            bytes_carry(process, SIZE_MAX);
    }
    assert_int_equal(frames_under_way, 0);

    long each = (allocated() - heap_at_start) / PEERS + (long)(sizeof(struct link) + sizeof(struct link *));

    print_message("an idle peer: %ld bytes\n", each);
    assert_in_range(each, 0, IDLE_PEER_LIMIT - 1);
}

static void buffers_follow_the_bytes_pending(void **state)
{
    static const size_t lengths[] = {0, 200, 1000, 4096};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        long before = allocated(), each = (long)MAX(2 * (lengths[i] + FRAME_HEADER_LIMIT), LEAST_BUFFER);

        for (int process = 0; process < PEERS; process++)
            frame_send(process, lengths[i]);
        assert_true(allocated() - before <= PEERS * (each + MALLOC_OVERHEAD));
        for (int process = 0; process < PEERS; process++)
            bytes_carry(process, connection_unsent(connection_to(process)) - 1);
        assert_true(allocated() - before <= 2L * PEERS * (each + MALLOC_OVERHEAD));
        for (int process = 0; process < PEERS; process++)
            bytes_carry(process, 1);
        assert_true(allocated() - before <= POOL_LIMIT);
        assert_int_equal(frames_under_way, 0);
    }
}

/* A buffer that is partly sent moves to a larger one. */
static void frames_outlast_a_growing_buffer(void **state)
{
    uint64_t seed = random_seed(2);

    (void)state;
    for (int round = 0; round < 20000; round++) {
        int process = random_below(&seed, FRAME_HEADER_LIMIT);

        if (connection_to(process)->end >= 32 << 10)
            bytes_carry(process, SIZE_MAX);
        frame_send(process, (size_t)random_below(&seed, FRAME_BODY_LIMIT >> random_below(&seed, 16)));
        bytes_carry(process, (size_t)random_below(&seed, 1 << random_below(&seed, 17)));
    }
    for (int process = 0; process < FRAME_HEADER_LIMIT; process++)
        bytes_carry(process, SIZE_MAX);
    assert_int_equal(frames_under_way, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buffers_follow_the_bytes_pending),
        cmocka_unit_test(an_idle_peer_is_small_after_an_all_to_all),
        cmocka_unit_test(frames_outlast_a_growing_buffer),
    };

    return cmocka_run_group_tests(tests, peers_open, NULL);
}
