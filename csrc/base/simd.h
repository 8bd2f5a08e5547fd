/* Code for several instruction sets. A file whose name ends in _simd.c is compiled once for each,
 * and its exported names are made with CT_SIMD. The others pick one with CT_SIMD_CHOOSE. */
#pragma once

#include "base/common.h"

#define CT_SIMD_JOIN_(name, set) name##_##set
#define CT_SIMD_JOIN(name, set) CT_SIMD_JOIN_(name, set)

#ifndef CT_SIMD_SET
#define CT_SIMD_SET baseline
#endif
#define CT_SIMD(name) CT_SIMD_JOIN(name, CT_SIMD_SET)

#ifdef __x86_64__
/* 0 for the baseline, 1 for AVX2 with fused multiply-adds, and 2 for AVX-512. */
extern int ct_simd_level;

/* Whether this CPU, and so a driver that runs on it, has fused multiply-adds. */
static inline bool ct_simd_fuses(void) { return ct_simd_level > 0; }

/* Follows the type of a function or an object; `suffix` is a function's parameters. */
#define CT_SIMD_DECLARE(name, suffix) \
    name##_baseline suffix, name##_avx2 suffix, name##_avx512 suffix
#define CT_SIMD_CHOOSE(name) \
    (*(ct_simd_level == 2 ? &name##_avx512 : ct_simd_level ? &name##_avx2 : &name##_baseline))
#else
static inline bool ct_simd_fuses(void) { return true; }
#define CT_SIMD_DECLARE(name, suffix) name##_baseline suffix
#define CT_SIMD_CHOOSE(name) name##_baseline
#endif
