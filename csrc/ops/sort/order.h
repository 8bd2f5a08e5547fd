/* The keys that both the kernels and the host sort by. Private to this folder. */
#pragma once

#include "ops/sort/device.h"

#define ulong uint64_t
#define WORD uint64_t
#define INLINE static inline
#include "sort/order.cl"

Order ct_sort_order(const ct_sort *sort);
