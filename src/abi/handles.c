#include "abi/handles.h"

#ifndef ABI_TYPE_SLOTS_VARY
#define TYPE_IN_SLOT(name, ...) [ABI_TYPE_SLOT(MPI_##name)] = TYPE_##name,

uint8_t abi_type_in_slot[256] = {BUILTIN_TYPES(TYPE_IN_SLOT)};
#endif

const MPI_Datatype abi_type_handles[BUILTIN_TYPE_END] = {BUILTIN_TYPES(PREDEFINED_HANDLE)};
