/* What attention's kernels are told; the host shares this file. */

/* Where an array of shape (batch, head, line, depth) lies: an offset and four strides. */
typedef struct {
    long offset, batch, head, line, depth;
} attention_view;

/* An additive mask holds elements, or numbers of the type that sums are kept in. */
enum { MASK_NONE, MASK_BOOL, MASK_ELEMENT, MASK_NUMBER };

typedef struct {
    int batches, heads, queries, keys, key_width, value_width;
    int sharing; /* the neighbouring heads of queries that share one head of keys and values */
    int is_causal, mask_kind, drops;
    unsigned int drop_below; /* a weight is dropped if its random word is less */
    int zero;                /* which no compiler knows */
    int pieces, span;        /* how a route cuts one head's work */
    long scale, boost;       /* a number's bits: the factors of scores, and of weights that stay */
    attention_view q, k, v, mask, out;
    attention_view d_out, dq, dk, dv; /* the gradients */
} attention_plan;

enum {
    GROUP_ITEMS = 256,    /* of the portable kernels for GPUs */
    RECORD_ROUNDING = 128, /* each head has a multiple of this many records */
    RECORD_TEAM = 8,       /* the items that make one */
    VECTOR_WIDEST = 256,   /* the heads that the kernels for a few queries take */
    VECTOR_WEIGHT_BYTES = 16 << 10,
    CPU_FEW_QUERIES = 4,
    CPU_BLOCK = 64, /* the keys that a CPU takes at once */
    CPU_TILE = 256, /* and the queries */
};

/* What a launch on a GPU computes: the result, or the gradients of one side. */
#define FORWARD 0
#define QUERIES 1
#define KEYS 2
