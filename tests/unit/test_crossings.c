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
        server_open(by_package);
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
        server_open(root % 2);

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
        server_open(by_package);

        struct crossings crossings = server_count(COLL_ALLREDUCE, LONG, 0, NULL);

        assert_in_range(crossings.packages, 2 * LINES, 2 * LINES + LINES / 2);
        assert_in_range(crossings.most_readers, 2, 16);
        assert_in_range(crossings.most_copied, 2 * LONG, 3 * LONG + LONG / 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_calls_cross_once_each_way),
        cmocka_unit_test(a_long_broadcast_enters_each_part_once),
        cmocka_unit_test(a_long_allreduce_crosses_between_packages_once_each_way),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
