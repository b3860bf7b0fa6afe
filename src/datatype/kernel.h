/* The loops of the predefined operators. */
#pragma once

#include "datatype/op.h"

enum instruction_set { INSTRUCTIONS_BASELINE, INSTRUCTIONS_AVX2 };

/* The best that this processor runs. All of them give the same results. */
static inline enum instruction_set instruction_set_best(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return INSTRUCTIONS_AVX2;
#endif
    return INSTRUCTIONS_BASELINE;
}

/* Works on the packed form of a builtin type. NULL if the operator is not defined on it. */
op_kernel *kernel_find(enum builtin_op op, const struct datatype *builtin, enum instruction_set instructions);
