/* Partitioned point-to-point calls. */
#include "p2p/partitioned.h"

#include "api/message.h"
#include "p2p/progress/wait.h"

static int make(bool sending, const void *buf, int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag,
                struct comm *comm, MPI_Info info, MPI_Request *request)
{
    struct info *hints;
    struct buffer data;
    struct request *made;
    MPI_Count total;

    if (partitions < 1)
        return FAIL(ERR_ARG, "there are %d partitions. Pass 1 or more.", partitions);
    TRY(arg_count(count));
    if (__builtin_mul_overflow(count, partitions, &total))
        return FAIL(ERR_COUNT, "%d partitions of %lld elements are more than any memory holds. Check the count.",
                    partitions, (long long)count);
    TRY(arg_buffer(buf, total, type, &data));
    if (data.type->laid) /* one element covers all partitions */
        data.count = 1;
    if (!rank_exists(comm, peer) && peer != MPI_PROC_NULL)
        return arg_explain_rank(comm, sending ? "destination" : "source", peer), ERR_RANK;
    TRY(arg_tag(tag));
    TRY(arg_info(info, &hints));
    TRY(partitioned_new(&comm->team, sending, data, partitions, peer == MPI_PROC_NULL ? NOBODY : peer, tag, &made));
    *request = request_handle(made);
    return OK;
}

int api_psend_init(const void *buf, int partitions, MPI_Count count, MPI_Datatype type, int dest, int tag,
                   struct comm *comm, MPI_Info info, MPI_Request *request)
{
    return make(true, buf, partitions, count, type, dest, tag, comm, info, request);
}

int api_precv_init(void *buf, int partitions, MPI_Count count, MPI_Datatype type, int source, int tag,
                   struct comm *comm, MPI_Info info, MPI_Request *request)
{
    return make(false, buf, partitions, count, type, source, tag, comm, info, request);
}

static int arg_partition(const struct request *request, bool sending, int partition)
{
    int count = partitioned_count(request);

    if (!count || request->sending != sending)
        return FAIL(ERR_REQUEST, "the request is not a partitioned %s. Make it with %s.", sending ? "send" : "receive",
                    sending ? "MPI_Psend_init" : "MPI_Precv_init");
    if (partition < 0 || partition >= count)
        return FAIL(ERR_ARG, "there is no partition %d among %d. Count from 0.", partition, count);
    return OK;
}

static int ready_range(struct request *send, int low, int high)
{
    TRY(arg_partition(send, true, low));
    TRY(arg_partition(send, true, high));
    if (low > high)
        return FAIL(ERR_ARG, "the range from %d to %d is backward. Pass the lower partition first.", low, high);
    return partitioned_ready(send, low, high - low + 1);
}

/* Neighbours in the list travel together. */
static int ready_list(struct request *send, int length, const int partitions[])
{
    TRY(arg_count(length));
    TRY(arg_array(partitions, length, "array_of_partitions"));
    for (int i = 0; i < length; i++)
        TRY(arg_partition(send, true, partitions[i]));
    for (int first = 0, i = 1; i <= length; i++) {
        if (i < length && partitions[i] == partitions[i - 1] + 1)
            continue;
        TRY(partitioned_ready(send, partitions[first], i - first));
        first = i;
    }
    return OK;
}

int api_pready_range(int low, int high, struct request *send)
{
    return request_blame(send, ready_range(send, low, high));
}

int api_pready(int partition, struct request *send)
{
    return api_pready_range(partition, partition, send);
}

int api_pready_list(int length, const int partitions[], struct request *send)
{
    return request_blame(send, ready_list(send, length, partitions));
}

int api_parrived(MPI_Request handle, int partition, int *flag)
{
    struct request *receive;

    *flag = true;
    if (handle == MPI_REQUEST_NULL)
        return OK;
    TRY(arg_request(handle, &receive));
    TRY(request_blame(receive, arg_partition(receive, false, partition)));
    if (!partitioned_arrived(receive, partition))
        progress_test();
    *flag = partitioned_arrived(receive, partition);
    return OK;
}
