/* What a search's kernels are told; the host shares this file. */

enum { CPU_BATCH = 16, GPU_BATCH = 4 }; /* the values that an item looks for side by side */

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
