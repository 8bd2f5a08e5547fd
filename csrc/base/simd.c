#include "base/simd.h"

#ifdef __x86_64__
int ct_simd_level;

__attribute__((constructor)) static void detect(void) {
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    ct_simd_level = avx2 ? 1 + avx512 : 0;
}
#endif
