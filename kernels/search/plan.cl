/* What a search's kernels are told; the host shares this file. */

/* The values that an item looks for side by side. */
#define CPU_BATCH 16
#define GPU_BATCH 4

/* Before a loop whose unrolling would only cost time in compiling. */
#ifdef __OPENCL_VERSION__
#define ROLLED _Pragma("unroll 1")
#else
#define ROLLED _Pragma("GCC unroll 1")
#endif

/* Before a loop over a batch. A GPU must unroll it, to keep the batch in registers. */
#if defined(__OPENCL_VERSION__) && BATCH == GPU_BATCH
#define OVER_BATCH _Pragma("unroll")
#else
#define OVER_BATCH ROLLED
#endif

/* A vector of integers, of floats of 32 or 64 bits, or of the very type that it is read as. Its
 * dtype is an argument, which saves both a compile and a converted copy. */
typedef struct {
    long offset, stride, count;
    int kind, size;
} strided;

typedef struct {
    strided values;
    long span; /* the values that one group takes */
    long table_offset, levels_offset, length;
    long is_right; /* a value comes after the entries that equal it */
} search_plan;
