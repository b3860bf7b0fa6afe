/* The hidden part of a status. Every ABI leaves at least eight bytes to the library: they hold the length of the
 * message in bytes, and in their lowest bit whether it was cancelled. */
#pragma once

#include "abi.h"
#include "base/compiler.h"

#include <string.h>

/* True for MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE, which are equal in every ABI, and for NULL. */
INLINE bool abi_status_ignored(const MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE || !status;
}

INLINE void abi_status_store(MPI_Status *status, int64_t bytes, bool cancelled)
{
    uint64_t hidden = (uint64_t)bytes << 1 | cancelled;

    memcpy(status->MPI_internal, &hidden, sizeof hidden);
}

INLINE uint64_t abi_status_hidden(const MPI_Status *status)
{
    uint64_t hidden;

    memcpy(&hidden, status->MPI_internal, sizeof hidden);
    return hidden;
}

INLINE int64_t abi_status_bytes(const MPI_Status *status)
{
    return (int64_t)(abi_status_hidden(status) >> 1);
}

INLINE bool abi_status_cancelled(const MPI_Status *status)
{
    return abi_status_hidden(status) & 1;
}
