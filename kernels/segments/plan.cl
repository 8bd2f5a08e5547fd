/* What the kernel of a segmented reduction is told; the host shares this file. */

enum {
    FAN_BITS = 4,
    FAN = 1 << FAN_BITS, /* the elements of one level that make one of the next */
    CPU_STRIP = 256,     /* the lines that a CPU walks side by side */
};

/* Along the middle axis of a row-major (outer, length, inner) array. */
typedef struct {
    long outer, length, inner;
    long offset, starts_offset;
    long count;       /* of the segments, or of the elements of the level that is made, in a line */
    long pitch;       /* the elements of all levels but the input, in a line */
    long from, to;    /* where in such a line a level is read and made; -1 for the input */
    long span;        /* the tasks that one group takes */
    int op, levels;
} segments_plan;
