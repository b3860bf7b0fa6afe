/* The measuring half of godwit-bench: plain MPI, which `mpicc *.c` of any implementation builds.
 *
 * A case describes a trial, takes a few samples of it, and prints a figure for each. The driver pools the figures of
 * many jobs into medians, so nothing is averaged here beyond one batch. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

enum { SAMPLES = 5 };
enum counter {
    MESSAGES,
    PACKETS,
    HEADER_BYTES,
    CACHE_HITS,
    CONNECTIONS,
    OFFLOAD_PASSES,
    REMOTE_READS,
    REMOTE_WRITES,
    COUNTERS
};

struct trial {
    MPI_Comm comm;
    bool reports;              /* whether this rank's time and counters go into the sample */
    void (*prepare)(void);     /* writes the data of a new batch, untimed; it may be null */
    void (*repeat)(int times); /* the batch */
    void (*check)(void);       /* looks at what the batch delivered, untimed */
    double *spent;             /* where `repeat` adds up its time, if only a part of it counts */
    int extra_times;           /* repeats that a batch has however slow they are */
    int times;                 /* how many repeats fill a batch; the first sample finds out */
};

/* One repeat: its mean time on the ranks that report, and the sums of their counters, which are NaN on another MPI. */
struct sample {
    double seconds, counted[COUNTERS];
};

extern int world_rank, world_size;
extern int *sizes, size_count; /* the message sizes that the user asked for */
extern MPI_Comm pair;          /* rank 0 and a rank on another node if there is one; null on all other ranks */

struct sample sample_take(struct trial *trial);

/* Only rank 0 prints, and it leaves out a NaN. */
void figure_print(const char *series, int x, const char *column, double value);

void counters_open(void);
void counters_close(void);
double counter_read(enum counter counter);

/* Data that differs from batch to batch, from sender to sender, and between a sender's blocks. */
void pattern_write(void *data, size_t bytes, int sender, int block);
void pattern_check(const void *data, size_t bytes, int sender, int block);

/* Ranks that have run different batches must call this before they exchange patterns. */
void patterns_agree(MPI_Comm comm);
void data_expect(bool right);
uint64_t bits_scramble(uint64_t bits);

/* Zeroed, and aligned to a page as in the OSU benchmarks. */
void *pages_allocate(size_t bytes);

/* A line of one of the kernel's files that gives kibibytes, or NaN. */
double process_mebibytes(const char *path, const char *key);

void latency_measure(void);
void tags_measure(void);
void rate_measure(void);
void updates_measure(void);
void overlap_measure(void);
void progress_measure(void);
void peers_measure(void);
void collectives_measure(void);
void halo_measure(void);
void exchange_measure(void);
void memory_measure(void);
void fabric_measure(void);
