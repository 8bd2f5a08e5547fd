/* Aligned blocks of host memory. Private to the runtime. */
#pragma once

#include "base/common.h"

#include <stdlib.h>
#include <sys/mman.h>

/* The alignment is that of OpenCL's widest vector. */
enum { CT_HUGE_PAGE = 2 << 20, CT_ALIGNMENT = 128 };

/* Memory for the caller to free, or NULL. A large block asks for huge pages, which fault in
 * several times faster and spare the TLB. */
static inline void *ct_memory_allocate(int64_t size) {
    bool large = size >= CT_HUGE_PAGE;
    void *block = NULL;
    if (posix_memalign(&block, large ? CT_HUGE_PAGE : CT_ALIGNMENT, (size_t)size))
        return NULL;
#ifdef MADV_HUGEPAGE
    if (large)
        madvise(block, (size_t)size, MADV_HUGEPAGE);
#endif
    return block;
}
