#include "abi/handles.h"

#define TYPE_IN_SLOT(name, ...) [ABI_TYPE_SLOT(MPI_##name)] = TYPE_##name,

const uint8_t abi_type_in_slot[256] = {BUILTIN_TYPES(TYPE_IN_SLOT)};
const MPI_Datatype abi_type_handles[BUILTIN_TYPE_END] = {BUILTIN_TYPES(PREDEFINED_HANDLE)};
