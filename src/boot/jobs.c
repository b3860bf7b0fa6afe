#include "boot/jobs.h"

#include "base/memory.h"

struct foreign_job *foreign_jobs;
int foreign_job_count;

int processes_known(void)
{
    return foreign_job_count ? foreign_jobs[foreign_job_count - 1].first + foreign_jobs[foreign_job_count - 1].size
                             : job.size;
}

static int job_compare(const void *process, const void *element)
{
    const struct foreign_job *other = element;
    int rank = *(const int *)process - other->first;

    return rank < 0 ? -1 : rank >= other->size;
}

static const struct foreign_job *job_holding(int process)
{
    return bsearch(&process, foreign_jobs, (size_t)foreign_job_count, sizeof *foreign_jobs, job_compare);
}

/* The latest are the likeliest. */
static struct foreign_job *job_named(uint64_t id)
{
    for (int at = foreign_job_count - 1; at >= 0; at--)
        if (foreign_jobs[at].id == id)
            return &foreign_jobs[at];
    return NULL;
}

struct process_name process_name(int process)
{
    if (process < job.size)
        return (struct process_name){job.id, process};

    const struct foreign_job *other = job_holding(process);

    return (struct process_name){other->id, process - other->first};
}

int process_named(struct process_name name)
{
    if (name.job == job.id)
        return name.rank >= 0 && name.rank < job.size ? name.rank : -1;

    const struct foreign_job *other = job_named(name.job);
    bool known = other && name.rank >= 0 && name.rank < other->size && other->ranks[name.rank].business_card;

    return known ? other->first + name.rank : -1;
}

bool process_precedes(int process, int other)
{
    struct process_name a = process_name(process), b = process_name(other);

    return a.job != b.job ? a.job < b.job : a.rank < b.rank;
}

int process_introduce(const struct acquaintance *acquaintance)
{
    struct process_name name = acquaintance->name;
    int size = acquaintance->job_size, process = process_named(name);

    if (process >= 0)
        return process;

    struct foreign_job *other = job_named(name.job);

    if (!other) {
        int first = processes_known();

        foreign_jobs = memory_resize(foreign_jobs, (size_t)foreign_job_count + 1, sizeof *foreign_jobs);
        other = &foreign_jobs[foreign_job_count++];
        *other = (struct foreign_job){name.job, first, size, memory_zeroed((size_t)size, sizeof *other->ranks)};
    }
    other->ranks[name.rank] =
        (struct foreigner){other->first + acquaintance->node, memory_string(acquaintance->business_card)};
    return other->first + name.rank;
}

const struct foreigner *foreigner_of(int process)
{
    const struct foreign_job *other = job_holding(process);

    return &other->ranks[process - other->first];
}
