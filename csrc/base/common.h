/* Small integer helpers that every layer uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CT_COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t ct_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t ct_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t ct_abs(int64_t a) { return a < 0 ? -a : a; }
static inline int64_t ct_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t ct_round_up(int64_t a, int64_t b) { return ct_divide_up(a, b) * b; }

/* The smallest `n` with 2^n >= a. */
static inline int ct_log2_up(int64_t a) {
    return a <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)a - 1);
}

static inline int64_t ct_power_of_two_up(int64_t a) { return (int64_t)1 << ct_log2_up(a); }
