/* Large blocks of host memory. Private to the runtime. */
#pragma once

#include "base/common.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CT_HUGE_PAGE = 2 << 20 };

/* Memory for the caller to free, or NULL. A large block asks for huge pages, which fault in
 * several times faster and spare the TLB. */
static inline void *ct_memory_allocate(int64_t size) {
    if ((size_t)size < CT_HUGE_PAGE)
        return malloc((size_t)size);
    void *block = NULL;
    if (posix_memalign(&block, CT_HUGE_PAGE, (size_t)size))
        return NULL;
#ifdef MADV_HUGEPAGE
    madvise(block, (size_t)size, MADV_HUGEPAGE);
#endif
    return block;
}
