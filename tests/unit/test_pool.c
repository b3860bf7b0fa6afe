/* The pool of bodies, against readers that this test plays. */
#include "../random.h"
#include "base/error.h"
#include "boot/boot.h"
#include "transport/area.h"
#include "transport/shm/pool.h"
#include "transport/shm/shm.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

enum { READERS = 6, UNREAD_MOST = 256 };

static struct reader {
    struct route route;
    struct mailbox mailbox;
    atomic_uint consumed;
    struct iovec unread[UNREAD_MOST]; /* by frame; each is full of its frame's number */
} readers[READERS];

static int set_up(void **unused)
{
    (void)unused;
    job.local_size = 1;
    assert_int_equal(segment_open_alone(), OK);
    pool_open();
    memset(readers, 0, sizeof readers);
    for (struct reader *reader = readers; reader < readers + READERS; reader++) {
        reader->route = (struct route){
            .consumed_word = &reader->consumed, .mailbox = &reader->mailbox, .is_private = (reader - readers) % 2};
        reader->mailbox.spare_is_taken = true;
    }
    return 0;
}

static bool send_body(struct reader *reader, uint32_t span)
{
    uint32_t frame = reader->route.next;
    uint8_t *body = frame - reader->consumed < UNREAD_MOST ? pool_take(&reader->route, span) : NULL;

    if (body) {
        reader->unread[frame % UNREAD_MOST] = (struct iovec){memset(body, (uint8_t)frame, span), span};
        reader->route.next++;
    }
    return body;
}

static void check_filled(struct iovec body, uint8_t value)
{
    for (size_t at = 0; at < body.iov_len; at += CACHE_LINE)
        assert_int_equal(((uint8_t *)body.iov_base)[at], value);
}

static void consume(struct reader *reader, uint32_t most)
{
    for (; most && reader->consumed != reader->route.next; most--, reader->consumed++)
        check_filled(reader->unread[reader->consumed % UNREAD_MOST], (uint8_t)reader->consumed);
    pool_refusal = (struct pool_refusal){0};
}

/* Frames that fit their cells, and so never meet the pool. */
static void skip_frames(struct reader *reader, uint32_t count)
{
    consume(reader, UNREAD_MOST);
    reader->consumed = reader->route.next += count;
}

static struct iovec set_aside_anew(struct iovec old, uint32_t blocks)
{
    uint8_t *start = home_at(0, geometry.pool_at);

    check_filled(old, 0x5a);
    if (old.iov_len)
        pool_put_back((uint32_t)((uint8_t *)old.iov_base - start), (uint32_t)old.iov_len / POOL_BLOCK);

    int at = pool_set_aside(blocks);
    size_t bytes = (size_t)blocks * POOL_BLOCK;

    return at < 0 ? (struct iovec){0} : (struct iovec){memset(start + at, 0x5a, bytes), bytes};
}

static void nothing_unread_is_overwritten(void **unused)
{
    uint64_t state = random_seed(1);
    struct iovec area = {0}, aside = {0};
    int refusals = 0;

    (void)unused;
    skip_frames(&readers[0], UINT32_MAX - 1000);
    for (int step = 0; step < 100000; step++) {
        struct reader *reader = &readers[random_below(&state, READERS)];
        uint32_t span = CACHE_LINE * (1 + (uint32_t)random_below(&state, random_below(&state, 2) ? 20 : 960));
        int action = random_below(&state, 40);

        if (action == 0) {
            consume(reader, (uint32_t)random_below(&state, 60));
        } else if (action == 1) {
            pool_make_ready(&reader->route, MIN(span, MEDIUM_BODY));
        } else if (action == 2 && area.iov_base) {
            check_filled(area, 0xa5);
            area_release(area_name(area.iov_base), area.iov_len, 0);
            area.iov_base = NULL;
        } else if (action == 2 && (area.iov_base = area_take(span, 1))) {
            memset(area.iov_base, 0xa5, area.iov_len = span);
        } else if (action == 3) {
            aside = set_aside_anew(aside, span / POOL_BLOCK + 1);
        } else {
            refusals += !send_body(reader, span);
        }
    }
    assert_in_range(refusals, 1000, 90000);
}

static void one_reader_cannot_take_it_all(void **unused)
{
    (void)unused;
    while (send_body(&readers[0], FRAME_BODY_LIMIT))
        continue;
    assert_true(send_body(&readers[1], FRAME_BODY_LIMIT));
}

static void a_loan_ends_however_long_ago_it_was_made(void **unused)
{
    (void)unused;
    for (uint32_t quarter = 1; quarter < 4; quarter++) {
        assert_true(send_body(&readers[0], CACHE_LINE));
        skip_frames(&readers[0], (quarter << 30) + 5);
        for (int frame = 0; frame < 100; frame++) {
            assert_true(send_body(&readers[0], FRAME_BODY_LIMIT));
            consume(&readers[0], 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(nothing_unread_is_overwritten, set_up),
        cmocka_unit_test_setup(one_reader_cannot_take_it_all, set_up),
        cmocka_unit_test_setup(a_loan_ends_however_long_ago_it_was_made, set_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
