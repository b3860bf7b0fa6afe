#include "base/cpu.h"

struct cpu_profile cpu_profile;

#ifdef __x86_64__
#include <cpuid.h>

enum { FAMILY_ZEN_3_AND_4 = 0x19 };

static __attribute__((constructor)) void cpu_identify(void)
{
    unsigned signature = 0, unused;

    __builtin_cpu_init();
    if (!__builtin_cpu_is("amd") || !__builtin_cpu_supports("avx2") ||
        !__get_cpuid(1, &signature, &unused, &unused, &unused) ||
        (signature >> 8 & 0xf) + (signature >> 20 & 0xff) != FAMILY_ZEN_3_AND_4)
        return;
    /* Of the two, only Zen 4 has AVX-512. */
    cpu_profile.takes_read_lines = __builtin_cpu_supports("avx512f");
    cpu_profile.copies_in_strands = !cpu_profile.takes_read_lines;
}
#endif
