/* What a pool's kernels are told; the host shares this file. */

/* What a window gives: its sum, its maximum, or that and the maximum's index in its plane. */
enum { POOL_SUM, POOL_MAX, POOL_ARGMAX };

enum { POOL_STRIP = 4 /* the rows that one work-item of a GPU takes */ };

/* The windows along one axis. A kernel is compiled for these numbers. */
typedef struct {
    int size, stride, padding, dilation;
} pool_window;

/* An array of `planes` row-major planes, each of fewer than 2^31 elements, from `offset` on. */
typedef struct {
    long offset, planes, height, width;
} pool_planes;

/* Pooling reads an element for each place and writes one for each window. Spreading, which is its
 * gradient, does the opposite. */
typedef struct {
    pool_planes source, result;
    long indices_offset; /* of those that spreading reads */
    long lines;          /* the rows of the result that one work-item of a CPU takes */
} pool_plan;
