/* Other jobs. Within one process every other is a number: this job's ranks come first, and each job that it hears of
 * gets the next block of numbers. Between jobs a process goes by its name. No entry is ever removed. */
#pragma once

#include "boot/boot.h"

struct process_name {
    uint64_t job; /* its random id */
    int rank;
};

/* All that must be known of a process in another job. */
struct acquaintance {
    struct process_name name;
    int job_size, node;
    char business_card[BOOT_VALUE_LIMIT]; /* how the network reaches it */
};

struct foreign_job {
    uint64_t id;
    int first, size; /* its block of numbers */
    struct foreigner {
        int node;
        char *business_card; /* NULL until the process has been introduced */
    } * ranks;
};

/* In the order of their blocks. The array moves when it grows. */
extern struct foreign_job *foreign_jobs;
extern int foreign_job_count;

/* One more than the highest number. */
int processes_known(void);

struct process_name process_name(int process);

/* -1 unless that process is of this job, or has been introduced. */
int process_named(struct process_name name);

/* An order that all processes agree on, unlike that of their numbers. */
bool process_precedes(int process, int other);

/* Returns its number. */
int process_introduce(const struct acquaintance *acquaintance);

/* Of a process in another job. No two jobs have a node's number in common. */
const struct foreigner *foreigner_of(int process);
