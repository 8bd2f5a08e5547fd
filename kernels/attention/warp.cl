/* What attention's two kernels for NVIDIA's tensor cores share: all but the products.
 *
 * As in tiled.cl a group owns queries or keys, by SIDE. A job is OWN such lines against the other
 * side's in tiles of TILE_N, with heads padded to WIDTH. Each warp from item FIRST_CONSUMER on has
 * 16 owned lines, of which a lane has parts of two, as in matmul/fragments.cl.
 *
 * MASK is the kind of mask, and DROPS says whether there is dropout. With IN_BITS there is no mask
 * and the scale is positive. Products then stay unscaled and peaks are kept in bits, so that a
 * weight takes one multiply-add and one power of two. */
#include "attention/common.cl"

/* A lane's numbers in a tile's scores, and in the sums. */
#define SCORES (TILE_N / 2)
#define COLUMNS (WIDTH / 2)

/* The bfloat16 numbers that make up a float32. */
#define PARTS (sizeof(element) == 4 ? 3 : 1)

/* Of a lane's i-th number: which of its two rows it is in, and its column past the lane's first. */
INLINE int row_of(int i) { return i / 2 % 2; }
INLINE int column_of(int i) { return i / 4 * 8 + i % 2; }
INLINE int get_first_row(void) {
    uint item = get_local_id(0) - FIRST_CONSUMER;
    return item / 32 * 16 + item % 32 / 4;
}
INLINE int get_first_column(void) { return (int)get_local_id(0) % 4 * 2; }

/* The owned lines from `first` on, against the others from `start` up to `end`, which are never
 * none. Keys go against those lines of each head of queries that shares them. With CUTS_KEYS,
 * queries may go against one of several pieces of the keys. */
typedef struct {
    int batch, head, first, start, end, piece;
} job;

/* One tile of the other side. */
typedef struct {
    int head, line;
} tile;

INLINE tile first_tile(const plan p, const job j) {
    return (tile){SIDE == KEYS ? j.head * p.sharing : j.head / p.sharing, j.start};
}

/* Go on to the next tile, if there is one. */
INLINE bool find_tile(const plan p, const job j, tile *t) {
    if ((t->line += TILE_N) < j.end)
        return true;
    t->line = j.start;
    return SIDE == KEYS && ++t->head < (j.head + 1) * p.sharing;
}

/* Find this group's next job, and count the turn. Under a causal mask it takes a head's tiles in
 * pairs, one from each end, which have the same work in all. */
INLINE bool find_job(const plan p, int *turn, job *j) {
    const uint heads = SIDE == KEYS ? p.heads / p.sharing : p.heads;
    const uint tiles = divide_up(SIDE == KEYS ? p.keys : p.queries, OWN);
    const uint places = (tiles + p.is_causal) >> p.is_causal;
    const uint index = get_group_id(0) + (*turn >> p.is_causal) * (uint)get_num_groups(0);
    const uint whole = CUTS_KEYS ? index / p.pieces : index;
    const uint head = whole / places, place = whole - head * places;
    j->batch = head / heads;
    j->head = head - j->batch * heads;
    j->first = OWN * (*turn & p.is_causal ? place : tiles - 1 - place);
    j->start = SIDE == KEYS && p.is_causal ? min(j->first, (p.queries - 1) / TILE_N * TILE_N) : 0;
    j->end = SIDE == KEYS ? p.queries : count_visible(p, min(j->first + OWN, p.queries));
    if (CUTS_KEYS) {
        j->piece = index - whole * p.pieces;
        j->start = j->piece * p.span;
        j->end = min(j->end, j->start + p.span);
    }
    *turn += p.is_causal && 2 * place + 1 == tiles ? 2 : 1;
    return j->batch < p.batches;
}

INLINE float power_of_two(float x) {
    __asm__("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* exp(score - peak). */
INLINE float weigh(const plan p, float score, float peak) {
    return power_of_two(IN_BITS ? fma(score, NUMBER_OF(p.scale) * M_LOG2E_F, -peak)
                                : (score - peak) * M_LOG2E_F);
}

/* The bytes of one of the mask's elements, and what two neighbours among them add to scores. */
#define MASK_SIZE (MASK == MASK_BOOL ? 1 : MASK == MASK_ELEMENT ? (int)sizeof(element) : 4)

INLINE float2 read_mask_pair(global const uchar *at) {
    if (MASK_SIZE == 4)
        return *(global const float2 *)at;
    uint both = MASK_SIZE == 2 ? *(global const uint *)at : *(global const ushort *)at;
    if (MASK_SIZE == 2)
        return (float2)(widen(both & 0xffff), widen(both >> 16));
    return (float2)(both & 0xff ? 0 : -INFINITY, both >> 8 ? 0 : -INFINITY);
}

/* Add the mask of one head of queries, for the other lines from `line` on. Lines past an edge take
 * the last one's. */
INLINE void add_mask(const plan p, global const void *mask, const job j, int head, int line,
                     float *scores) {
    const int rows = SIDE == KEYS ? p.keys : p.queries, columns = SIDE == KEYS ? p.queries : p.keys;
    const long down = SIDE == KEYS ? p.mask.depth : p.mask.line;
    const long first = head_offset(p.mask, j.batch, head);
    const int across = SIDE == KEYS ? p.mask.line : p.mask.depth;
    const int column = line + get_first_column();
    long starts[2];
#pragma unroll
    for (int row = 0; row < 2; row++)
        starts[row] = first + min(j.first + get_first_row() + 8 * row, rows - 1) * down;

    if (SIDE == KEYS && across == 0) {
#pragma unroll
        for (int i = 0; i < SCORES; i++)
            scores[i] += read_mask(mask, MASK, starts[row_of(i)]);
    } else if (SIDE != KEYS && across == 1 && (first | down) % 2 == 0 && line + TILE_N <= columns) {
#pragma unroll
        for (int i = 0; i < SCORES; i += 2) {
            float2 both =
                read_mask_pair((global const uchar *)mask +
                               (starts[row_of(i)] + column) * MASK_SIZE + column_of(i) * MASK_SIZE);
            scores[i] += both.s0, scores[i + 1] += both.s1;
        }
    } else {
#pragma unroll
        for (int i = 0; i < SCORES; i++)
            scores[i] += read_mask(mask, MASK,
                                   starts[row_of(i)] +
                                       (long)min(column + column_of(i), columns - 1) * across);
    }
}

/* Turn products into scores, for the other lines from `line` on. `head` is that of the queries, and
 * `warpgroup` counts the 64 owned lines that this warp's are among. */
INLINE void score(const plan p, global const void *mask, const job j, int warpgroup, int head,
                  int line, float *scores) {
    const int row = j.first + get_first_row(), column = line + get_first_column();
#pragma unroll
    for (int i = 0; i < (IN_BITS ? 0 : SCORES); i++)
        scores[i] *= NUMBER_OF(p.scale);
    if (MASK)
        add_mask(p, mask, j, head, line, scores);

    /* Queries past the edge need no hiding: nothing of theirs is stored, and their records give
     * them no weight. */
    const int top = j.first + 64 * warpgroup;
    if (SIDE == KEYS ? p.is_causal && line < top + 63 : line + TILE_N > count_visible(p, top + 1)) {
#pragma unroll
        for (int i = 0; i < SCORES; i++) {
            int own = row + 8 * row_of(i);
            bool is_hidden = SIDE == KEYS ? column_of(i) < own - column
                                          : column_of(i) >= count_visible(p, own + 1) - column;
            scores[i] = is_hidden ? -INFINITY : scores[i];
        }
    }
}

/* A lane's weights as the tensor cores take them: in pairs of 16 bits. */
typedef struct {
    uint parts[PARTS][SCORES / 2];
} packed;

/* This spoils `x`. */
INLINE void pack(float *x, packed *weights) {
#pragma unroll
    for (int i = 0; i < PARTS * SCORES / 2; i++)
#ifdef INPUT
        weights->parts[0][i] = narrow_pair(x[2 * i], x[2 * i + 1]);
#else
        weights->parts[i % 3][i / 3] = take_part(&x[i / 3 * 2], &x[i / 3 * 2 + 1]);
#endif
}

INLINE void clear(float *sums) {
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        sums[i] = 0;
}

/* Store the job's sums, times a factor for each row, in a head of `lines` by `width`. */
INLINE void store_sums(const float *sums, float2 factors, const job j, global element *base,
                       const view x, int lines, int width) {
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
        const int line = j.first + get_first_row() + 8 * lower, limit = line < lines ? width : 0;
        const float factor = lower ? factors.s1 : factors.s0, *from = sums + 2 * lower;
        global element *to = base + head_offset(x, j.batch, j.head) + line * x.line;
#ifdef INPUT
        /* Pairs of 16 bits would fill half a sector: gather eight neighbours in each lane. */
#pragma unroll
        for (int column = 0; column < WIDTH; column += 32, from += 16) {
            uint w[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                w[i] = narrow_pair(from[4 * i] * factor, from[4 * i + 1] * factor);
#pragma unroll
            for (int i = 0; i < 2; i++)
                trade(&w[2 * i], &w[2 * i + 1], 1);
#pragma unroll
            for (int i = 0; i < 2; i++)
                trade(&w[i], &w[i + 2], 2);
            if (column + 4 * get_first_column() < limit)
                *(global uint4 *)(to + column + 4 * get_first_column()) =
                    (uint4)(w[0], w[1], w[2], w[3]);
        }
#else
#pragma unroll
        for (int column = 0; column < WIDTH; column += 8, from += 4)
            if (column < limit)
                *(global pair *)(to + column + get_first_column()) =
                    (pair)(from[0], from[1]) * factor;
#endif
    }
}

/* ---- Forward ---- */

/* What the lane `distance` away has. Four neighbouring lanes share their rows. */
INLINE float exchange(float x, int distance) {
    ASM("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(x) : "r"(distance));
    return x;
}

/* The softmax so far of a lane's rows. Its totals count only its own columns. */
typedef struct {
    float peaks[2], totals[2], fades[2];
    uint seeds[2];
} softmax;

INLINE void begin_softmax(const plan p, global const uint *seeds, const job j, softmax *s) {
#pragma unroll
    for (int row = 0; row < 2; row++) {
        int query = min(j.first + get_first_row() + 8 * row, p.queries - 1);
        s->peaks[row] = -INFINITY;
        s->totals[row] = 0;
        s->seeds[row] = DROPS ? seeds[first_query(p, j.batch, j.head) + query] : 0;
    }
}

/* Turn scores into weights, and note by how much the earlier sums must fade. */
INLINE void soften(const plan p, int key, float *scores, softmax *s) {
#pragma unroll
    for (int row = 0; row < 2; row++) {
        float *x = scores + 2 * row, even = x[0], odd = x[1];
#pragma unroll
        for (int i = 4; i < SCORES; i += 4)
            even = fmax(even, x[i]), odd = fmax(odd, x[i + 1]);
        float peak = fmax(even, odd);
        peak = fmax(peak, exchange(peak, 1));
        peak = fmax(peak, exchange(peak, 2));
        peak = fmax(s->peaks[row], IN_BITS ? peak * (NUMBER_OF(p.scale) * M_LOG2E_F) : peak);
        s->fades[row] =
            power_of_two((s->peaks[row] - FINITE_PEAK(peak)) * (IN_BITS ? 1 : M_LOG2E_F));
        s->peaks[row] = peak;
    }
    float totals[2] = {-0.0f, -0.0f};
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        totals[row_of(i)] += scores[i] = weigh(p, scores[i], FINITE_PEAK(s->peaks[row_of(i)]));
        if (DROPS &&
            draw(s->seeds[row_of(i)], key + get_first_column() + column_of(i)) < p.drop_below)
            scores[i] = 0;
    }
#pragma unroll
    for (int row = 0; row < 2; row++)
        s->totals[row] = s->totals[row] * s->fades[row] + totals[row];
}

INLINE void fade(const softmax *s, float *sums) {
#pragma unroll
    for (int i = 0; i < COLUMNS; i++)
        sums[i] *= s->fades[row_of(i)];
}

INLINE float sum_total(const softmax *s, int row) {
    float total = s->totals[row] + exchange(s->totals[row], 1);
    return total + exchange(total, 2);
}

INLINE float natural_peak(const softmax *s, int row) {
    return s->peaks[row] * (IN_BITS ? M_LN2_F : 1);
}

/* Store the statistics, and return the factors that turn the rows' sums into results. */
INLINE float2 end_softmax(const plan p, global number *statistics, const job j, const softmax *s) {
    float inverses[2];
#pragma unroll
    for (int row = 0; row < 2; row++) {
        int query = j.first + get_first_row() + 8 * row;
        float total = sum_total(s, row);
        inverses[row] = total == 0 ? 0 : native_recip(total);
        if (statistics && get_first_column() == 0 && query < p.queries)
            ((global pair *)statistics)[first_query(p, j.batch, j.head) + query] =
                (pair)(FINITE_PEAK(natural_peak(s, row)), inverses[row]);
    }
    return (float2)(inverses[0], inverses[1]) * NUMBER_OF(p.boost);
}

/* ---- Backward ---- */

/* A lane's queries are its two rows, or its columns from the first on. */
#define RECORD_OF(i) (SIDE == KEYS ? of_columns[column_of(i)] : of_rows[row_of(i)])

INLINE void load_own_records(const plan p, global const record *records, const job j,
                             record *of_rows) {
#pragma unroll
    for (int row = 0; row < (SIDE == QUERIES ? 2 : 0); row++)
        of_rows[row] =
            records[first_record(p, j.batch, j.head) + j.first + get_first_row() + 8 * row];
}

/* Turn scores into the weights that the forward pass found. */
INLINE void recover(const plan p, const record *of_rows, local const record *of_columns,
                    float *scores) {
#pragma unroll
    for (int i = 0; i < SCORES; i++)
        scores[i] = weigh(p, scores[i], RECORD_OF(i).peak) * (IN_BITS ? 1 : RECORD_OF(i).inverse);
}

/* Turn the gradients of weights into those of scores, and apply dropout to the weights. */
INLINE void differentiate(const plan p, const job j, int line, const record *of_rows,
                          local const record *of_columns, float *weights, float *gradients) {
#pragma unroll
    for (int i = 0; i < SCORES; i++) {
        int key = SIDE == KEYS ? j.first + get_first_row() + 8 * row_of(i)
                               : line + get_first_column() + column_of(i);
        bool is_dropped = DROPS && draw(RECORD_OF(i).seed, key) < p.drop_below;
        float factor = is_dropped ? 0 : DROPS ? NUMBER_OF(p.boost) : 1;
        gradients[i] = weights[i] * (gradients[i] * factor - RECORD_OF(i).delta);
        weights[i] *= factor;
    }
}

INLINE void store_gradients(BACKWARD_PARAMETERS, const job j, const float *sums,
                            const float *value_sums) {
    if (SIDE == KEYS) {
        store_sums(sums, NUMBER_OF(p.scale), j, dk, p.dk, p.keys, p.key_width);
        store_sums(value_sums, 1, j, dv, p.dv, p.keys, p.value_width);
    } else {
        store_sums(sums, NUMBER_OF(p.scale), j, dq, p.dq, p.queries, p.key_width);
    }
}
