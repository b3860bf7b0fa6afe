/* The PMI-1 wire protocol (Flux RFC 13), as far as both ends share it: one line of key=value words a message.
 *
 * Godwit's mpiexec adds these things. The first two spare a rank every round trip that fetches nothing:
 * - A request with "quiet=1" gets no reply. A rank sends a quiet init or finalize whenever MPI opens or closes.
 * - The variable PMI_GODWIT holds "INODE PROGRAM UNIVERSE MAPPING". INODE is that of the socket in PMI_FD, which
 *   proves that the variable was not inherited from an outer job. The rest answer the usual opening questions.
 * - PMI_GODWIT_MACHINE_RANKS, the job's size, is set when all the nodes are really one machine.
 * - "cmd=inquiries" comes with the socket of inquiry.h.
 * - "cmd=failing blames=RANK" is boot_await_turn_to_fail. */
#pragma once

#include "base/compiler.h"

enum { PMI_NAME_LIMIT = 256, PMI_KEY_LIMIT = 64, PMI_VALUE_LIMIT = 1024, PMI_LINE_LIMIT = 2048 };

/* Godwit's mpiexec publishes a chain of the ranks that ended without opening MPI. Each has the first key, with the one
 * before it or -1. Rank 0 has the second, if there is any. */
#define PMI_KEY_ABSENT "absent"
#define PMI_KEY_LAST_ABSENT "absences"

#define PMI_GODWIT_STORE "godwit"

/* Copies the value of `key` out of a line. False if it is absent or does not fit. */
bool pmi_field(const char *line, const char *key, char *value, size_t capacity);

/* The value of `key` as a number, or `otherwise`. */
int pmi_number(const char *line, const char *key, int otherwise);

/* Fills `nodes` from a PMI_process_mapping, which repeats until every rank has a node. False if it is malformed. */
bool pmi_mapping_parse(const char *mapping, int ranks, int nodes[]);

/* The exit status for an abort's code: its low byte, but never success for a code that is not 0. */
static inline int pmi_abort_status(int code)
{
    return code && !(code & 0xff) ? 1 : code & 0xff;
}
