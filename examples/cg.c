/*
 * Conjugate gradients on an irregular sparse matrix, with the halo exchanged by hand and by a persistent plan.
 *
 *     mpicc -O2 cg.c -lm -o cg && mpiexec -n 4 ./cg [ROWS_A_RANK [SOLVES]]
 *
 * The matrix is the Laplacian of a ring with random shortcuts, plus a little on the diagonal. Each rank owns a range of
 * rows, and before each product it fetches the entries of the vector that its rows name elsewhere: a few from each of
 * many ranks. Both versions must take the same steps to the same answer.
 */
#include <math.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS_A_SHORTCUT = 8, MOST_ITERATIONS = 1000 };

static int rank, size, rows;

/* Off the diagonal, entry k is -1 at (row[k], column[k]). Columns from `rows` on are the halo. */
static int entries, *row, *column;
static double *diagonal;

/* The matrix is symmetric, so each neighbor gives as many values as it takes, in the order of the links. */
static int neighbor_count, *neighbors, *counts, *offsets, halo_length, *sent_rows;
static double *outgoing, *direction; /* the halo follows the rank's own part of `direction` */
static MPI_Request *requests, plan;

static void *allocate(int count, size_t bytes)
{
    void *block = calloc((size_t)count + 1, bytes);

    if (!block) {
        MPI_Abort(MPI_COMM_WORLD, 1);
        abort();
    }
    return block;
}

static int64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int64_t)((bits ^ bits >> 31) >> 1);
}

/* Calls `visit` for each end that this rank owns, of each link. For brevity every rank goes through all of them. */
static void links_visit(void (*visit)(int own_row, int peer, int peer_row))
{
    int64_t total = (int64_t)rows * size;

    for (int64_t link = 0; link < total + total / ROWS_A_SHORTCUT; link++) {
        int64_t ends[2] = {link, (link + 1) % total};

        for (int end = 0; link >= total && end < 2; end++)
            ends[end] = scramble((uint64_t)(2 * link + end)) % total;
        for (int end = 0; ends[0] != ends[1] && end < 2; end++)
            if (ends[end] / rows == rank)
                visit((int)(ends[end] % rows), (int)(ends[!end] / rows), (int)(ends[!end] % rows));
    }
}

static int *by_rank;

static void entry_count(int own_row, int peer, int peer_row)
{
    (void)own_row, (void)peer_row;
    entries++;
    by_rank[peer] += peer != rank;
}

static void entry_add(int own_row, int peer, int peer_row)
{
    diagonal[own_row]++;
    row[entries] = own_row;
    column[entries++] = peer == rank ? peer_row : rows + by_rank[peer];
    if (peer != rank)
        sent_rows[by_rank[peer]++] = own_row;
}

static void matrix_make(void)
{
    by_rank = allocate(size, sizeof(int));
    neighbors = allocate(size, sizeof(int));
    counts = allocate(size, sizeof(int));
    offsets = allocate(size, sizeof(int));
    links_visit(entry_count);
    for (int peer = 0; peer < size; peer++) {
        if (!by_rank[peer])
            continue;
        neighbors[neighbor_count] = peer;
        counts[neighbor_count] = by_rank[peer];
        offsets[neighbor_count] = by_rank[peer] = halo_length;
        halo_length += counts[neighbor_count++];
    }
    row = allocate(entries, sizeof(int));
    column = allocate(entries, sizeof(int));
    diagonal = allocate(rows, sizeof(double));
    sent_rows = allocate(halo_length, sizeof(int));
    outgoing = allocate(halo_length, sizeof(double));
    direction = allocate(rows + halo_length, sizeof(double));
    requests = allocate(2 * neighbor_count, sizeof(MPI_Request));
    entries = 0;
    links_visit(entry_add);
    for (int i = 0; i < rows; i++)
        diagonal[i] += 0.05;
}

static void exchange_by_hand(void)
{
    for (int i = 0; i < neighbor_count; i++)
        MPI_Irecv(direction + rows + offsets[i], counts[i], MPI_DOUBLE, neighbors[i], 0, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < neighbor_count; i++)
        MPI_Isend(outgoing + offsets[i], counts[i], MPI_DOUBLE, neighbors[i], 0, MPI_COMM_WORLD,
                  &requests[neighbor_count + i]);
    MPI_Waitall(2 * neighbor_count, requests, MPI_STATUSES_IGNORE);
}

static void exchange_by_plan(void)
{
    MPI_Start(&plan);
    MPI_Wait(&plan, MPI_STATUS_IGNORE);
}

static void multiply(double *product, void (*exchange)(void))
{
    for (int i = 0; i < halo_length; i++)
        outgoing[i] = direction[sent_rows[i]];
    exchange();
    for (int i = 0; i < rows; i++)
        product[i] = diagonal[i] * direction[i];
    for (int k = 0; k < entries; k++)
        product[row[k]] -= direction[column[k]];
}

static double dot(const double *a, const double *b)
{
    double sum = 0;

    for (int i = 0; i < rows; i++)
        sum += a[i] * b[i];
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static double answer_at(int i)
{
    return sin((double)rank * rows + i);
}

struct outcome {
    int iterations;
    double error, seconds;
};

/* The right-hand side is made from a known answer. */
static struct outcome solve(void (*exchange)(void))
{
    double *x = allocate(3 * rows, sizeof(double)), *residual = x + rows, *product = residual + rows;
    struct outcome outcome = {0};

    for (int i = 0; i < rows; i++)
        direction[i] = answer_at(i);
    multiply(residual, exchange);
    for (int i = 0; i < rows; i++)
        direction[i] = residual[i];

    double square = dot(residual, residual), goal = 1e-20 * square, began = MPI_Wtime();

    for (; square > goal && outcome.iterations < MOST_ITERATIONS; outcome.iterations++) {
        multiply(product, exchange);

        double step = square / dot(direction, product), before = square;

        for (int i = 0; i < rows; i++) {
            x[i] += step * direction[i];
            residual[i] -= step * product[i];
        }
        square = dot(residual, residual);
        for (int i = 0; i < rows; i++)
            direction[i] = residual[i] + square / before * direction[i];
    }
    outcome.seconds = MPI_Wtime() - began;
    for (int i = 0; i < rows; i++)
        x[i] -= answer_at(i);
    outcome.error = sqrt(dot(x, x) / rows / size);
    free(x);
    return outcome;
}

int main(int argc, char **argv)
{
    long chosen_rows = argc > 1 ? strtol(argv[1], NULL, 10) : 500, solves = argc > 2 ? strtol(argv[2], NULL, 10) : 10;
    MPI_Comm graph;

    if (chosen_rows < 2 || chosen_rows > 100000000 || solves < 1) {
        fprintf(stderr, "usage: cg [ROWS_A_RANK [SOLVES]], with 2 to 100000000 rows and 1 or more solves\n");
        return 2;
    }
    rows = (int)chosen_rows;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    matrix_make();

    /* An untimed solve opens the connections. */
    struct outcome hand = solve(exchange_by_hand), planned = hand;
    double began = MPI_Wtime();

    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, neighbor_count, neighbors, counts, neighbor_count, neighbors, counts,
                                   MPI_INFO_NULL, 0, &graph);
    MPI_Neighbor_alltoallv_init(outgoing, counts, offsets, MPI_DOUBLE, direction + rows, counts, offsets, MPI_DOUBLE,
                                graph, MPI_INFO_NULL, &plan);

    double planning = MPI_Wtime() - began, hand_time = INFINITY, plan_time = INFINITY;

    MPI_Allreduce(MPI_IN_PLACE, &planning, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    for (long i = 0; i < solves; i++) {
        hand = solve(exchange_by_hand);
        planned = solve(exchange_by_plan);
        hand_time = fmin(hand_time, hand.seconds / hand.iterations);
        plan_time = fmin(plan_time, planned.seconds / planned.iterations);
    }

    bool right = hand.iterations == planned.iterations && hand.error == planned.error && hand.error < 1e-6;

    if (rank == 0) {
        printf("%d iterations, error %.1e: %s\n", planned.iterations, planned.error, right ? "right" : "WRONG");
        printf("by hand: %.2f us an iteration\nby plan: %.2f us an iteration, after %.0f us to make it\n",
               hand_time * 1e6, plan_time * 1e6, planning * 1e6);
        if (plan_time < hand_time)
            printf("the plan breaks even after %.0f iterations\n", ceil(planning / (hand_time - plan_time)));
        else
            printf("the plan does not break even here\n");
    }
    MPI_Request_free(&plan);
    MPI_Comm_free(&graph);
    MPI_Finalize();
    return !right;
}
