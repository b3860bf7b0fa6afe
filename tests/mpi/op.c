/* Operators, through MPI_Reduce_local.
 * run: 1
 * abis: all
 */
#include "check.h"

#include <limits.h>

enum { COUNT = 3000 }; /* several of the pieces in which data with gaps is combined */

static void test_padded_pairs(void)
{
    static struct {
        double value;
        int index, padding;
    } in[COUNT], inout[COUNT];

    for (int i = 0; i < COUNT; i++) {
        in[i].value = i % 3;
        in[i].index = i % 2;
        inout[i].value = inout[i].index = 1;
        inout[i].padding = i;
    }
    MPI_Reduce_local(in, inout, COUNT, MPI_DOUBLE_INT, MPI_MAXLOC);
    for (int i = 0; i < COUNT; i++) {
        CHECK(inout[i].value == (i % 3 == 2 ? 2 : 1));
        CHECK_EQUAL(inout[i].index, i % 3 ? i % 2 : 1);
        CHECK_EQUAL(inout[i].padding, i);
    }
}

/* Elements are `length` ints, from index 1 of every `period`. */
static void test_derived(int length, int period)
{
    static int in[COUNT + 1], inout[COUNT + 1];
    MPI_Datatype block, type;

    MPI_Type_create_indexed_block(1, length, (int[]){1}, MPI_INT, &block);
    MPI_Type_create_resized(block, 0, period * (MPI_Aint)sizeof(int), &type);
    MPI_Type_commit(&type);
    for (int i = 0; i <= COUNT; i++) {
        in[i] = 10 * i + 10;
        inout[i] = i;
    }
    MPI_Reduce_local(in, inout, COUNT / period, type, MPI_SUM);
    for (int i = 0; i <= COUNT; i++)
        CHECK_EQUAL(inout[i], i && (i - 1) % period < length ? 11 * i + 10 : i);
    MPI_Type_free(&block);
    MPI_Type_free(&type);
}

static MPI_Datatype doomed_type;
static MPI_Op doomed_op;

static void subtract_and_free(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes;

    CHECK(*type == doomed_type);
    MPI_Type_free(&doomed_type);
    MPI_Op_free(&doomed_op);
    MPI_Type_size(*type, &bytes);
    for (int i = 0; i < *count * bytes / (int)sizeof(int); i++)
        ((int *)inout)[i] = ((int *)in)[i] - ((int *)inout)[i];
}

static void test_user_operator(void)
{
    int in[] = {10, 20, 30, 40}, inout[] = {1, 2, 3, 4}, commutes;

    MPI_Type_contiguous(2, MPI_INT, &doomed_type);
    MPI_Type_commit(&doomed_type);
    MPI_Op_create(subtract_and_free, false, &doomed_op);
    MPI_Op_commutative(doomed_op, &commutes);
    CHECK(!commutes);
    MPI_Op_commutative(MPI_SUM, &commutes);
    CHECK(commutes);
    MPI_Reduce_local(in, inout, 2, doomed_type, doomed_op);
    CHECK(inout[0] == 9 && inout[3] == 36 && doomed_op == MPI_OP_NULL);
}

/* These touch no data, so the buffers need not be as long as the count says. */
static char ends[2];
static MPI_Count seen;

static void tally_large(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_CHAR && *count > 0);
    CHECK_EQUAL((uintptr_t)in - (uintptr_t)&ends[0], seen);
    CHECK_EQUAL((uintptr_t)inout - (uintptr_t)&ends[1], seen);
    seen += *count;
}

static void tally(void *in, void *inout, int *count, MPI_Datatype *type)
{
    tally_large(in, inout, &(MPI_Count){*count}, type);
}

static void test_large_counts(void)
{
    const MPI_Count count = 2LL * INT_MAX + 5;
    MPI_Op ops[2];

    MPI_Op_create(tally, true, &ops[0]);
    MPI_Op_create_c(tally_large, true, &ops[1]);
    for (int i = 0; i < 2; i++) {
        seen = 0;
        MPI_Reduce_local_c(&ends[0], &ends[1], count, MPI_CHAR, ops[i]);
        CHECK_EQUAL(seen, count);
        MPI_Op_free(&ops[i]);
    }
}

static void test_errors(void)
{
    double in[2] = {0}, inout[2] = {0};
    MPI_Datatype mixed;
    MPI_Op op = MPI_SUM;

    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &mixed);
    MPI_Type_commit(&mixed);
    errors_return(true);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 1, mixed, MPI_SUM), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_MINLOC), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_REPLACE), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(in, inout, 1, MPI_DOUBLE, MPI_OP_NULL), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce_local(MPI_IN_PLACE, inout, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Op_free(&op), MPI_ERR_OP);
    CHECK_CLASS(MPI_Op_create(NULL, true, &op), MPI_ERR_ARG);
    errors_return(false);
    MPI_Type_free(&mixed);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_padded_pairs();
    test_derived(3, 3);
    test_derived(2, 3);
    test_user_operator();
    test_large_counts();
    test_errors();
    return MPI_Finalize();
}
