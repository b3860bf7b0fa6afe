/* What the Fortran library needs, beyond mpi.h, to pass an array section with gaps to a call of C.
 *
 * Most calls get a datatype that is laid over the section, and move its data in place. A collective has one datatype
 * for many blocks, or for two buffers, so it is staged: it gets the contiguous copy that its arguments describe. */
#pragma once

#include "base/numbers.h"
#include "datatype/section.h"

#include <mpi.h>

#pragma GCC visibility push(default)

/* The part of a buffer that a call uses: `count` elements, or if there are `counts`, that many blocks. */
struct usage {
    int64_t count;
    MPI_Datatype type;
    struct numbers counts, displacements;
    const MPI_Fint *types; /* of each block, whose displacement is then in bytes */
};

/* Where that part lies in the copy. It has no bytes if the arguments are wrong, which the call itself will report. */
struct footprint {
    int64_t bytes, low, high;
    MPI_Datatype basic; /* the one predefined type that it consists of, else MPI_DATATYPE_NULL */
};

struct footprint godwit_section_measure(const struct usage *usage);

/* The next two take a usage whose footprint has bytes, all within the section. */

/* One element of the result stands for the whole usage. The caller frees it. */
MPI_Datatype godwit_section_lay(const struct section *section, const struct usage *usage);

/* Makes and fills the copy, gives its address, and adds it to the call's list, which starts as NULL. */
struct stage;
void *godwit_section_stage(struct stage **list, void *base, const struct section *section, const struct usage *usage,
                           bool is_written);

/* After the call: writes the copies back and frees them, or has the request do that. A persistent one fills them again
 * at each start. */
void godwit_section_unstage(struct stage *list, MPI_Request handle);

/* Raises an error as if `call` had, on whichever of the three objects is not null, and gives its code. */
int godwit_refuse(int error, const char *explanation, const char *call, MPI_Comm comm, MPI_Win win,
                  const MPI_File *file);

/* As in a footprint. */
MPI_Datatype godwit_basic_type(MPI_Datatype handle);

#pragma GCC visibility pop
