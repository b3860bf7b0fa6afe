#include "io/pointer.h"

#include "io/keeper.h"
#include "p2p/p2p.h"

/* An access past the limit is refused, so the pointer may stop there. */
static int64_t keeper_advance(struct keeper *keeper, int64_t step)
{
    int64_t before = keeper->value;

    keeper->value = (uint64_t)step < (uint64_t)(INT64_MAX - before) ? before + step : INT64_MAX;
    return before;
}

static void keeper_answer(struct task *task)
{
    struct keeper *keeper = CONTAINER_OF(task, struct keeper, answer);

    number_send(keeper->team, keeper_advance(keeper, keeper->asked), keeper->asker, TAG_POINTER_TOLD);
    keeper_listen(keeper, ANY, TAG_POINTER_ASKED);
}

void pointer_open(struct file *file)
{
    struct team *team = &file->comm->team;

    file->keeper = keeper_new(team, file->pointer, keeper_answer);
    if (file->keeper && team->local.size > 1)
        keeper_listen(file->keeper, ANY, TAG_POINTER_ASKED);
}

void pointer_close(struct file *file)
{
    keeper_free(file->keeper);
    file->keeper = NULL;
}

struct request *pointer_ask(struct file *file, int64_t step, int64_t *before)
{
    if (!file->keeper)
        return keeper_ask(&file->comm->team, TAG_POINTER_ASKED, step, TAG_POINTER_TOLD, before);
    *before = keeper_advance(file->keeper, step);
    return NULL;
}

int64_t pointer_get(struct file *file)
{
    int64_t value = 0;
    struct request *answer = pointer_ask(file, 0, &value);

    if (answer)
        p2p_complete(answer, NULL);
    return value;
}

int64_t *pointer_kept(struct file *file)
{
    return file->keeper ? &file->keeper->value : NULL;
}

int64_t pointer_restart(struct file *file)
{
    int64_t value = file->keeper ? file->keeper->value : 0;

    if (file->keeper)
        file->keeper->value = 0;
    coll_broadcast(&file->comm->team, keeper_rank(&file->comm->team), BYTES_OF(value));
    return value;
}

int64_t pointer_advance_in_order(struct file *file, int64_t step)
{
    int64_t sum = step, before = 0;

    WAIT_UNTIL(!file->questions);
    coll_run(&file->comm->team, &(struct coll_args){.kind = COLL_SCAN,
                                                    .in_place = true,
                                                    .op = table_find(&op_table, OP_SUM),
                                                    .recv.data = {&sum, 1, datatype_int64}});
    if (file->keeper)
        before = keeper_advance(file->keeper, sum);
    coll_broadcast(&file->comm->team, keeper_rank(&file->comm->team), BYTES_OF(before));
    return MIN(before, OFFSET_LIMIT) + (sum - step);
}
