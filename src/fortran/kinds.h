/* Flags such as -fdefault-real-8 change a program's variables but not MPI_REAL, and a module cannot see them. The
 * buffer's descriptor shows the mistake. Programs built for other MPIs are left as those would run them. */
#pragma once

#include "api/section.h"
#include "base/atomic.h"

enum { CLASS_INTEGER = 1, CLASS_LOGICAL, CLASS_REAL, CLASS_COMPLEX, CLASS_CHARACTER, CLASS_DERIVED, TYPE_UNKNOWN = -1 };

#define TYPE_CODE(class, kind) ((class) + ((kind) << 8))
#define CLASS_OF(code) ((code)&0xff)
#define KIND_OF(code) ((code) >> 8)
#define TYPE_INDEX(code) (((code) + ((code) >> 6)) & 63)
#define TYPE_BIT(code) ((uint64_t)1 << TYPE_INDEX(code))

/* By the low bits of a datatype's handle: the types of buffer that must go the long way, for a closer look. Datatypes
 * that share a slot lose only speed, and in the standard ABI it takes hundreds to reach a predefined one's. */
enum { SUSPECT_SLOTS = 1024 };
#define SUSPECT_SLOT(datatype) ((unsigned)(datatype) % SUSPECT_SLOTS)
extern __attribute__((visibility("hidden"))) _Atomic uint64_t suspect_types[SUSPECT_SLOTS];

INLINE bool kind_is_suspect(int type, int datatype)
{
    return LOAD(suspect_types[SUSPECT_SLOT(datatype)]) >> TYPE_INDEX(type) & 1;
}

/* To suspect all closes the short way. */
void kinds_open(bool suspects_all);

/* For a datatype that was just committed. */
void kind_note_datatype(int datatype);

struct c_descriptor;

/* `bytes` is the buffer's size, or 0 if it is assumed. */
int kind_check(const struct c_descriptor *buffer, int64_t bytes, struct footprint used, bool is_large_call);
int kind_check_polymorphism(const struct c_descriptor *buffer);
