/* How little Godwit's collectives move between the parts of a simulated server. */
#include "synthetic_node.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { LONG = 4 << 20, LINES = LONG / CACHE_LINE };

static void short_calls_cross_once_each_way(void **unused)
{
    (void)unused;
    for (int by_package = 0; by_package < 2; by_package++) {
        server_open(SERVER_CORES, by_package);
        for (int barrier = 0; barrier < 2; barrier++) {
            struct crossings crossings = server_count(barrier ? COLL_BARRIER : COLL_ALLREDUCE, 8, 0, NULL);

            assert_in_range(crossings.packages, 2, 4);
            assert_in_range(crossings.caches, 62, 70);
            assert_int_equal(crossings.most_readers, 1);
        }
    }
    assert_int_equal(server_count(COLL_ALLREDUCE, 8, 0, "allreduce:doubling").packages, SERVER_CORES);
}

static void a_long_broadcast_enters_each_part_once(void **unused)
{
    (void)unused;
    for (int root = 0; root < SERVER_CORES; root += 77) {
        server_open(SERVER_CORES, root % 2);

        struct crossings crossings = server_count(COLL_BCAST, LONG, root, NULL);

        /* Beside the data go the messages that announce each segment, and answer it. */
        assert_in_range(crossings.packages, LINES, LINES + LINES / 100);
        assert_in_range(crossings.caches, 31 * LINES, 31 * (LINES + LINES / 100));
        assert_in_range(crossings.most_readers, 2, 16);
        assert_in_range(crossings.most_copied, LONG, 2 * LONG);
    }
}

static void a_long_allreduce_crosses_between_packages_once_each_way(void **unused)
{
    (void)unused;
    for (int by_package = 0; by_package < 2; by_package++) {
        server_open(SERVER_CORES, by_package);

        struct crossings crossings = server_count(COLL_ALLREDUCE, LONG, 0, NULL);

        assert_in_range(crossings.packages, 2 * LINES, 2 * LINES + LINES / 2);
        assert_in_range(crossings.most_readers, 2, 16);
        assert_in_range(crossings.most_copied, 2 * LONG, 3 * LONG + LONG / 4);
    }
}

/* 203 ranks leave packages and caches of unequal sizes. */
static void server_open_variant(int variant)
{
    server_open(variant < 2 ? SERVER_CORES : 203, variant % 2);
}

static void long_blocks_cross_into_each_part_or_out_of_it_once(void **unused)
{
    enum { BLOCK = 128 << 10 };

    (void)unused;
    for (int variant = 0; variant < 4; variant++) {
        server_open_variant(variant);

        int64_t bytes = (int64_t)server_ranks * BLOCK, lines = bytes / CACHE_LINE;
        int caches = variant < 2 ? 32 : 26;

        for (int reduces = 0; reduces < 2; reduces++) {
            struct crossings crossings = server_count(reduces ? COLL_REDUCE_SCATTER : COLL_ALLGATHER, BLOCK, 0, NULL);

            assert_in_range(crossings.packages, lines, lines + lines / 50);
            assert_in_range(crossings.caches, (caches - 1) * lines, (caches - 1) * (lines + lines / 50));
            assert_in_range(crossings.most_readers, 1, 16);
            assert_in_range(crossings.most_copied, bytes, (reduces ? 3 : 2) * bytes);
        }
    }
}

static void an_uneven_tree_serves_a_long_allreduce(void **unused)
{
    (void)unused;
    for (int variant = 2; variant < 4; variant++) {
        server_open_variant(variant);
        assert_in_range(server_count(COLL_ALLREDUCE, LONG, 0, NULL).packages, 2 * LINES, 2 * LINES + LINES / 2);
    }
}

static void short_blocks_leave_a_package_in_one_message_from_each_rank(void **unused)
{
    (void)unused;
    for (int variant = 0; variant < 4; variant++) {
        server_open_variant(variant);

        int first = variant % 2 ? (server_ranks + 1) / 2 : SERVER_CORES / 2, second = server_ranks - first;
        int64_t lines = 2 * first * second * 8 / CACHE_LINE;

        /* A message has a line of its own, and may leave its last one partly empty. */
        assert_in_range(server_count(COLL_ALLTOALL, 8, 0, NULL).packages, lines, lines + 2 * (int64_t)server_ranks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_calls_cross_once_each_way),
        cmocka_unit_test(a_long_broadcast_enters_each_part_once),
        cmocka_unit_test(a_long_allreduce_crosses_between_packages_once_each_way),
        cmocka_unit_test(long_blocks_cross_into_each_part_or_out_of_it_once),
        cmocka_unit_test(an_uneven_tree_serves_a_long_allreduce),
        cmocka_unit_test(short_blocks_leave_a_package_in_one_message_from_each_rank),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
