/*
 * Random one-sided traffic against a model. Each window is divided among the origins, so every origin knows what its
 * part of each target should hold. Calls, datatypes, lengths, operators and kinds of epoch are drawn at random.
 * TEST_SEED and TEST_ROUNDS vary it.
 *
 * run: 1
 * run: 3
 * run: 4 TEST_SEED=2 GODWIT_SINGLE_COPY=off
 * run: 3 TEST_SEED=3 GODWIT_EAGER_LIMIT=0 TEST_ROUNDS=10
 * run: 3 TEST_SEED=4 GODWIT_UNEXPECTED_LIMIT=0 GODWIT_PROGRESS=manual
 */
#include "../random.h"
#include "window.h"

/* In ints. Puts and gets that overlap in one epoch would conflict, so each has a lane of the part to itself. */
enum { LANE = 24000, LANES = 4, PART = LANE * LANES, LONGEST = 6000, MOST_RANKS = 4 };

enum kind { PUT, GET, ACCUMULATE, GET_ACCUMULATE, FETCH_AND_OP, COMPARE_AND_SWAP, KINDS };
enum epoch { FENCE, START, LOCK, LOCK_ALL, EPOCHS };

/* A datatype and the places of its ints, in order. */
struct shape {
    MPI_Datatype type;
    int count;
    int *places;
};

struct operation {
    int length;
    struct shape origin, result;
    int *given, *got, *wanted;
    MPI_Request request;
};

static uint64_t shared_state, state;
static int model[MOST_RANKS][PART];
static struct operation operations[MOST_RANKS * LANES * 3];
static int operation_count;

static int draw(int bound)
{
    return random_below(&state, bound);
}

static int some_divisor(int length)
{
    int divisor = 1 + draw(9);

    while (length % divisor)
        divisor--;
    return divisor;
}

/* Blocks of uneven lengths with uneven gaps, going up or down. */
static void shape_scatter(struct shape *shape, int length)
{
    int *lengths = calloc(length, sizeof(int)), *starts = calloc(length, sizeof(int));
    int blocks = 0, longest = draw(2) ? 3 : 3000, downward = draw(2);

    for (int done = 0, at = 0; done < length; blocks++) {
        int drawn = 1 + draw(longest), block = drawn < length - done ? drawn : length - done;

        at += draw(3);
        lengths[blocks] = block;
        starts[blocks] = downward ? 3 * length - at - block : at;
        at += block;
        for (int i = 0; i < block; i++)
            shape->places[done++] = starts[blocks] + i;
    }
    MPI_Type_indexed(blocks, lengths, starts, MPI_INT, &shape->type);
    free(lengths);
    free(starts);
}

/* An array of structs, each a vector and then one int that lies before it. */
static void shape_nest(struct shape *shape, int length, int each)
{
    MPI_Datatype vector;

    MPI_Type_vector(each - 1, 1, 2, MPI_INT, &vector);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){2 * sizeof(int), 0}, (MPI_Datatype[]){vector, MPI_INT},
                           &shape->type);
    MPI_Type_free(&vector);
    shape->count = length / each;
    for (int i = 0; i < length; i++)
        shape->places[i] = i / each * (2 * each - 1) + 2 * ((i + 1) % each);
}

/* It spans at most 4 * length ints. */
static struct shape shape_draw(int length, bool plain)
{
    struct shape shape = {MPI_INT, 1, calloc(length, sizeof(int))};
    int way = plain ? 0 : draw(6), block = some_divisor(length);

    if (way == 2) {
        MPI_Type_create_indexed_block(1, length, (int[]){length}, MPI_INT, &shape.type);
        for (int i = 0; i < length; i++)
            shape.places[i] = length + i;
    } else if (way == 3) {
        MPI_Type_vector(length / block, block, block + 1, MPI_INT, &shape.type);
        for (int i = 0; i < length; i++)
            shape.places[i] = i + i / block;
    } else if (way == 4) {
        shape_scatter(&shape, length);
    } else if (way == 5 && length % 20 == 0) {
        shape_nest(&shape, length, draw(2) ? 20 : 2);
    } else {
        shape.count = length;
        for (int i = 0; i < length; i++)
            shape.places[i] = i;
    }
    MPI_Type_commit(&shape.type);
    return shape;
}

static void shape_free_type(struct shape *shape)
{
    if (shape->type != MPI_INT)
        MPI_Type_free(&shape->type);
}

static int combined(MPI_Op op, int old, int operand)
{
    if (op == MPI_SUM)
        return old + operand;
    if (op == MPI_BXOR)
        return old ^ operand;
    if (op == MPI_MAX)
        return old > operand ? old : operand;
    return op == MPI_REPLACE ? operand : old;
}

#define GIVEN it->given, it->origin.count, it->origin.type
#define GOT it->got, it->result.count, it->result.type
#define THERE target, at, there.count, there.type
/* Makes a call in one of its four forms. */
#define ANY_FORM(plain, requested, ...) \
    (with_request ? (large ? requested##_c(__VA_ARGS__, &it->request) : requested(__VA_ARGS__, &it->request)) \
                  : (large ? plain##_c(__VA_ARGS__) : plain(__VA_ARGS__)))

static void operation_begin(struct window *window, enum kind kind, int target, int lane, bool passive)
{
    const MPI_Op ops[] = {MPI_SUM, MPI_BXOR, MPI_MAX, MPI_REPLACE, MPI_NO_OP};
    struct operation *it = &operations[operation_count++];
    bool single = kind >= FETCH_AND_OP, with_request = passive && draw(2), large = draw(2);
    int length = single ? 1 : draw(2) ? 1 + draw(4) : 20 * (1 + draw(draw(2) ? 5 : LONGEST / 20));
    int *modelled = model[target] + (size_t)lane * LANE;
    MPI_Aint at = window->starts[target] + ((MPI_Aint)rank * PART + (MPI_Aint)lane * LANE) * (MPI_Aint)sizeof(int);
    MPI_Op op = kind == PUT ? MPI_REPLACE : kind == GET ? MPI_NO_OP : ops[draw(kind == ACCUMULATE ? 4 : 5)];
    struct shape there = shape_draw(length, single);
    int compare = *modelled + draw(2);
    MPI_Win win = window->handle;

    *it = (struct operation){length,
                             shape_draw(length, single),
                             shape_draw(length, single),
                             calloc(length, 4 * sizeof(int)),
                             calloc(length, 4 * sizeof(int)),
                             calloc(length, 4 * sizeof(int)),
                             MPI_REQUEST_NULL};
    if (kind == COMPARE_AND_SWAP)
        op = compare == *modelled ? MPI_REPLACE : MPI_NO_OP;
    for (int i = 0; i < length; i++) {
        int *value = &modelled[there.places[i]], operand = it->given[it->origin.places[i]] = draw(1000);

        if (kind != PUT && kind != ACCUMULATE)
            it->wanted[it->result.places[i]] = *value;
        *value = combined(op, *value, operand);
    }
    if (kind == PUT)
        ANY_FORM(MPI_Put, MPI_Rput, GIVEN, THERE, win);
    else if (kind == GET)
        ANY_FORM(MPI_Get, MPI_Rget, GOT, THERE, win);
    else if (kind == ACCUMULATE)
        ANY_FORM(MPI_Accumulate, MPI_Raccumulate, GIVEN, THERE, op, win);
    else if (kind == GET_ACCUMULATE)
        ANY_FORM(MPI_Get_accumulate, MPI_Rget_accumulate, GIVEN, GOT, THERE, op, win);
    else if (kind == FETCH_AND_OP)
        MPI_Fetch_and_op(it->given, it->got, MPI_INT, target, at, op, win);
    else
        MPI_Compare_and_swap(it->given, &compare, it->got, MPI_INT, target, at, win);
    shape_free_type(&there);
    shape_free_type(&it->origin);
    shape_free_type(&it->result);
    free(there.places);
}

/* Accumulates on one lane follow each other with nothing between, which tests their order. */
static void operations_begin(struct window *window, int target, bool passive)
{
    for (int lane = draw(LANES + 1); lane < LANES; lane++) {
        enum kind kind = draw(KINDS);

        operation_begin(window, kind, target, lane, passive);
        for (int more = kind >= ACCUMULATE ? draw(3) : 0; more > 0; more--)
            operation_begin(window, ACCUMULATE + draw(KINDS - ACCUMULATE), target, lane, passive);
    }
}

/* Without `all_complete`, it takes only those that have a request. Freeing a buffer spoils it. */
static void operations_finish(bool all_complete)
{
    for (struct operation *it = operations; it != operations + operation_count; it++) {
        if (!it->length || (!all_complete && it->request == MPI_REQUEST_NULL))
            continue;
        MPI_Wait(&it->request, MPI_STATUS_IGNORE);
        CHECK(!memcmp(it->got, it->wanted, sizeof(int) * 4 * it->length));
        memset(it->given, -1, sizeof(int) * 4 * it->length);
        free(it->given);
        free(it->got);
        free(it->wanted);
        free(it->origin.places);
        free(it->result.places);
        it->length = 0;
    }
    if (all_complete)
        operation_count = 0;
}

static void round_under_locks(struct window *window)
{
    for (int turn = 0, first = draw(size); turn < size; turn++) {
        int target = (first + turn) % size;

        MPI_Win_lock(draw(2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window->handle);
        operations_begin(window, target, true);
        if (draw(2)) {
            MPI_Win_flush(target, window->handle);
            operations_finish(true);
            operations_begin(window, target, true);
        }
        if (draw(2)) {
            MPI_Win_flush_local(target, window->handle);
            operations_finish(true);
        }
        MPI_Win_unlock(target, window->handle);
        operations_finish(true);
    }
}

static void round_under_lock_all(struct window *window)
{
    MPI_Win_lock_all(random_below(&shared_state, 2) ? MPI_MODE_NOCHECK : 0, window->handle);
    for (int pass = 0; pass < 2; pass++) {
        for (int target = 0; target < size; target++)
            operations_begin(window, target, true);
        operations_finish(false);
        if (draw(2)) {
            MPI_Win_flush_local_all(window->handle);
            operations_finish(true);
        }
        (pass ? MPI_Win_unlock_all : MPI_Win_flush_all)(window->handle);
        operations_finish(true);
    }
}

static void round_with_targets(struct window *window, enum epoch epoch)
{
    MPI_Group all;

    MPI_Win_get_group(window->handle, &all);
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window->handle);
    } else {
        MPI_Win_post(all, 0, window->handle);
        MPI_Win_start(all, 0, window->handle);
    }
    for (int target = 0; target < size; target++)
        operations_begin(window, target, false);
    if (epoch == FENCE)
        MPI_Win_fence(0, window->handle);
    else
        MPI_Win_complete(window->handle);
    operations_finish(true);
    if (epoch == START && draw(2))
        MPI_Win_wait(window->handle);
    else
        for (int done = epoch == FENCE; !done;)
            MPI_Win_test(window->handle, &done);
    MPI_Group_free(&all);
}

/* The copy comes first, so that the exchange cannot be what completes the operations. */
static void check_memory(const struct window *window)
{
    static int held[MOST_RANKS][PART], expected[MOST_RANKS][PART];

    memcpy(held, window->memory, size * sizeof *model);
    MPI_Alltoall(model, PART, MPI_INT, expected, PART, MPI_INT, WORLD);
    CHECK(!memcmp(held, expected, size * sizeof *model));
}

int main(void)
{
    const char *chosen = getenv("TEST_ROUNDS");
    long rounds = chosen ? strtol(chosen, NULL, 10) : 16;

    test_open(MPI_THREAD_SINGLE);
    CHECK(size <= MOST_RANKS);
    shared_state = random_seed(1);
    state = random_next(&shared_state) + rank;
    for (enum flavor flavor = CREATE; flavor < FLAVORS && flavor_possible(flavor); flavor++) {
        struct window window = window_open(flavor, (MPI_Aint)(size * sizeof *model));

        memset(model, 0, sizeof model);
        for (long round = 0; round < rounds; round++) {
            enum epoch epoch = random_below(&shared_state, EPOCHS);

            if (epoch == FENCE || epoch == START) {
                round_with_targets(&window, epoch);
            } else {
                (epoch == LOCK ? round_under_locks : round_under_lock_all)(&window);
                MPI_Barrier(WORLD);
                MPI_Win_sync(window.handle);
            }
            check_memory(&window);
        }
        window_close(&window);
    }
    return MPI_Finalize();
}
