/* What the kernels of a sparse product are told; the host shares this file. */

enum {
    LONGEST_CHUNK = 1024,
    LEAST_STRIP = 4, /* with fewer columns than this, the dense operand is read one at a time */
    CPU_STRIP = 128, /* the columns that a CPU walks side by side */
};

/* A walk through a CSR matrix takes a step for each entry and for each end of a row. It is cut into
 * chunks of equally many steps, however uneven the rows are: Merrill and Garland's merge path. */
typedef struct {
    long first_rows_offset, indptr_offset, indices_offset, values_offset, dense_offset;
    long steps, chunk_steps, chunks;
    long width;       /* the columns of the dense operand and of the result */
    long tasks, span; /* of this launch, and how many of them one group takes */
} sparse_plan;
