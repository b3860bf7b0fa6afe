/* What the bits of a basic datatype mean. */
#pragma once

#include "datatype/datatype.h"

/* The LONG families are C's long double. REAL and COMPLEX are the IEEE format of their size. */
enum family {
    FAMILY_OPAQUE,
    FAMILY_BITS,
    FAMILY_LOGICAL,
    FAMILY_SIGNED,
    FAMILY_UNSIGNED,
    FAMILY_REAL,
    FAMILY_LONG_REAL,
    FAMILY_COMPLEX,
    FAMILY_LONG_COMPLEX,
    FAMILY_PAIR,
    FAMILY_CHAR = (char)-1 < 0 ? FAMILY_SIGNED : FAMILY_UNSIGNED,
};

/* IEEE binary128. */
#if __LDBL_MANT_DIG__ == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

enum family builtin_family(const struct datatype *builtin);
