/* The header cache, framing, and the two things that a network's sleepers wait on: watches and doorbells. */
#include "../random.h"
#include "p2p/wire/header_cache.h"
#include "transport/shm/doorbell.h"
#include "transport/stream/framing.h"
#include "transport/tcp/watch.h"

#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmocka.h>

static struct header_cache sent, received;

static int caches_reset(void **state)
{
    (void)state;
    sent = received = (struct header_cache){0};
    settings.header_cache = SETTING_ON;
    return 0;
}

/* Returns the length of the header. */
static size_t envelope_pass(struct envelope envelope)
{
    unsigned choice = header_choose(&sent, envelope);
    uint8_t header[FRAME_HEADER_LIMIT], arrived[FRAME_HEADER_LIMIT] = {0};

    header_write(&sent, choice, envelope, header);
    memcpy(arrived, header, header_length(choice));
    assert_true(envelope_equal(*header_read(&received, arrived), envelope));
    return header_length(choice);
}

static void any_envelopes_arrive_unchanged(void **state)
{
    uint64_t seed = random_seed(1);

    (void)state;
    for (int i = 0; i < 100000; i++) {
        int variety = 1 + i / 1000 % 5;

        settings.header_cache = random_below(&seed, 50) ? SETTING_ON : SETTING_OFF;
        envelope_pass((struct envelope){(uint64_t)random_below(&seed, variety) << 40, random_below(&seed, variety),
                                        random_below(&seed, variety) * (INT32_MAX / 4)});
    }
}

static void envelopes_in_turn_take_one_byte(void **state)
{
    for (int turn = 1; turn <= HEADER_SLOTS; turn++) {
        caches_reset(state);
        for (int i = 0; i < 100; i++) {
            size_t bytes = envelope_pass((struct envelope){8 + 4 * (uint64_t)(i % turn % 3), 1, i % turn});

            assert_true(i < turn ? bytes > 1 : bytes == 1);
        }
    }
}

static void new_tags_take_five_bytes(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        assert_int_equal(envelope_pass((struct envelope){8 + 4 * (uint64_t)(i % 4), 1, i}), i < 4 ? 17 : 5);
}

enum { FRAMES = 300, STREAM_LIMIT = 12 << 20 };

static uint8_t stream[STREAM_LIMIT], landing[FRAME_LENT_LIMIT];
static struct decoder decoder;
static struct written {
    const uint8_t *header;
    size_t header_bytes, body_bytes;
    bool placed;
} written[FRAMES];
static int delivered;

static bool admit(int process, const uint8_t *header, size_t header_bytes, size_t body_bytes, void **place)
{
    const struct written *frame = &written[delivered];

    assert_true(process == 7 && header_bytes == frame->header_bytes && body_bytes == frame->body_bytes);
    assert_memory_equal(header, frame->header, header_bytes);
    if (frame->placed)
        *place = landing;
    return true;
}

static bool deliver(int process, const uint8_t *header, struct body arrived)
{
    const void *body = arrived.data;
    size_t body_bytes = arrived.bytes;
    const struct written *frame = &written[delivered++];

    assert_true(process == 7 && body_bytes == frame->body_bytes);
    assert_false(memcmp(header, frame->header, frame->header_bytes));
    assert_false(memcmp(body, frame->header + frame->header_bytes, body_bytes));
    return true;
}

/* Hands over the stream in reads of at most `longest` bytes. */
static bool stream_decode(size_t length, int longest, uint64_t *seed)
{
    free(decoder.spare);
    decoder = (struct decoder){0};
    delivered = 0;
    for (size_t at = 0; at < length;) {
        struct iovec room[2];
        size_t chosen = 1 + (size_t)random_below(seed, longest), wanted = MIN(chosen, length - at), count = 0;

        for (int part = 0, parts = decoder_room(&decoder, room); part < parts; part++) {
            size_t bytes = MIN(wanted - count, room[part].iov_len);

            memcpy(room[part].iov_base, stream + at + count, bytes);
            count += bytes;
        }
        assert_true(count > 0);
        at += count;
        if (!decoder_take(&decoder, count, 7, &(struct frame_sink){admit, deliver, NULL}))
            return false;
    }
    return true;
}

static size_t frame_write(size_t at, int index, struct written frame)
{
    at += framing_write_prefix(stream + at, frame.header_bytes, frame.body_bytes);
    frame.header = stream + at;
    written[index] = frame;
    return at + frame.header_bytes + frame.body_bytes;
}

static void any_split_gives_the_same_frames(void **state)
{
    /* The edges of each length of prefix, and the limits. */
    static const size_t bodies[] = {
        0, 15, 16, 2047, 2048, FRAME_BODY_LIMIT, (256 << 10) - 1, 256 << 10, FRAME_LENT_LIMIT};
    static const int longest_reads[] = {1, 7, 100, 5000, 1 << 20, STREAM_LIMIT};
    uint64_t seed = random_seed(2);
    size_t length = 0;

    (void)state;
    for (size_t at = 0; at < sizeof stream; at++)
        stream[at] = (uint8_t)random_next(&seed);
    for (int i = 0; i < FRAMES; i++) {
        size_t edge = (size_t)i / 8;
        size_t body = i % 8 == 0 && edge < COUNT_OF(bodies) ? bodies[edge]
                                                            : (size_t)random_below(&seed, 1 << random_below(&seed, 16));

        length = frame_write(length, i,
                             (struct written){NULL, FRAME_HEADER_LIMIT - (size_t)(i + 8) % FRAME_HEADER_LIMIT, body,
                                              body > FRAME_BODY_LIMIT || i % 3 == 0});
    }
    length += framing_write_prefix(stream + length, 0, 0);
    for (size_t i = 0; i < COUNT_OF(longest_reads); i++) {
        assert_true(stream_decode(length, longest_reads[i], &seed));
        assert_true(delivered == FRAMES && decoder.ended && !decoder.filled);
    }
}

static void bad_streams_are_refused(void **state)
{
    static const struct written too_long[] = {
        {NULL, FRAME_HEADER_LIMIT + 1, 0, false},
        {NULL, 1, FRAME_BODY_LIMIT + 1, false},
        {NULL, 1, FRAME_LENT_LIMIT + 1, true},
    };
    uint64_t seed = 3;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(too_long); i++) {
        frame_write(0, 0, too_long[i]);
        assert_false(stream_decode(PREFIX_LIMIT + 1, 1, &seed));
    }
    memset(stream, 0xff, PREFIX_LIMIT);
    assert_false(stream_decode(PREFIX_LIMIT, 1, &seed));
}

static void a_frame_undoes_a_leave(void **state)
{
    uint64_t seed = 4;
    size_t length = framing_write_prefix(stream, 0, MARK_LEAVE + 9 * MARK_KINDS);

    (void)state;
    length += framing_write_prefix(stream + length, 0, MARK_HEARD + 200 * MARK_KINDS);
    assert_true(stream_decode(length, 1, &seed));
    assert_true(decoder.ended && decoder.unanswered && decoder.leave == 9 && decoder.heard == 201);
    assert_true(stream_decode(frame_write(length, 0, (struct written){NULL, 1, 0, false}), 1, &seed));
    assert_true(delivered == 1 && !decoder.ended);
}

static struct watch watches[3];
static int served[COUNT_OF(watches)];

/* The first drops the second every time, as a flooded listener drops a caller. */
static void serve(struct watch *watch)
{
    served[watch - watches]++;
    if (watch == watches)
        watch_remove(&watches[1]);
}

static void a_removed_watch_holds_up_no_other(void **state)
{
    (void)state;
    assert_int_equal(watches_open(NULL), 0);
    for (size_t i = 0; i < COUNT_OF(watches); i++) {
        watches[i] = (struct watch){eventfd(1, 0), serve};
        watch_add(&watches[i]);
    }
    assert_true(watches_serve());
    assert_memory_equal(served, ((int[]){1, 0, 1}), sizeof served);
    for (size_t i = 0; i < COUNT_OF(watches); i++)
        close(watches[i].descriptor);
}

static void unheard_rings_silence_no_other_bell(void **state)
{
    struct doorbell own = {0}, other = {0};
    int own_socket, other_socket;

    (void)state;
    assert_int_equal(doorbell_open(&own, &own_socket), 0);
    assert_int_equal(doorbell_open(&other, &other_socket), 0);
    for (int i = 0; i < 10000; i++)
        doorbell_ring(&own, own_socket);
    doorbell_ring(&other, own_socket);
    assert_int_equal(poll(&(struct pollfd){.fd = other_socket, .events = POLLIN}, 1, 0), 1);
    close(own_socket);
    close(other_socket);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(any_envelopes_arrive_unchanged, caches_reset),
        cmocka_unit_test(envelopes_in_turn_take_one_byte),
        cmocka_unit_test_setup(new_tags_take_five_bytes, caches_reset),
        cmocka_unit_test(any_split_gives_the_same_frames),
        cmocka_unit_test(bad_streams_are_refused),
        cmocka_unit_test(a_frame_undoes_a_leave),
        cmocka_unit_test(a_removed_watch_holds_up_no_other),
        cmocka_unit_test(unheard_rings_silence_no_other_bell),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
