/* Attention on a CPU, forward and backward.
 *
 * A panel is two vectors of queries, one in each lane, so that no step of the softmax crosses
 * lanes. A tile of panels stays in the cache while blocks of keys pass. A head's work is dealt out
 * panel by panel to its `pieces`, which evens it out under a causal mask.
 *
 * Pitches here count vectors. PoCL compiles a kernel's own body three times over, so the work is
 * done in OUTLINE functions. */
#include "attention/lanes.cl"

#define PANEL (2 * WIDTH)
#define PANELS (CPU_TILE / PANEL)

INLINE int pitch_of(int width) { return 2 * divide_up(width, PANEL); }

/* The one product. Row i of `c`, two vectors wide, gets or gains the sum over p of the number
 * a[i * across + p * along] times row p of `b`. It rounds `rows` up to a multiple of ROWS. */
OUTLINE void multiply(global const numbers *a, long across, long along, int rows, int depth,
                      global const numbers *b, global numbers *c, long pitch, bool adds) {
    for (int row = 0; row < rows; row += ROWS, c += ROWS * pitch) {
        global const number *x = (global const number *)a + row * across;
        global const numbers *y = b;
        numbers sums[2 * ROWS];
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++)
            sums[i] = 0;
#pragma unroll 2
        for (int step = 0; step < depth; step++, x += along, y += pitch) {
#pragma unroll
            for (int i = 0; i < 2 * ROWS; i++)
                sums[i] += x[i / 2 * across] * y[i % 2];
        }
#pragma unroll
        for (int i = 0; i < 2 * ROWS; i++)
            c[i / 2 * pitch + i % 2] = adds ? c[i / 2 * pitch + i % 2] + sums[i] : sums[i];
    }
}

/* Each key's products with a panel: a row for each key. */
INLINE void multiply_keys(global const numbers *block, int keys, int width,
                          global const numbers *panel, global numbers *products) {
    multiply(block, pitch_of(width) * WIDTH, 1, keys, width, panel, products, 2, false);
}

/* Add a block's rows to a panel, by these weights. */
INLINE void add_to_panel(global const numbers *block, int keys, int width,
                         global const numbers *weights, global numbers *panel) {
    multiply(block, 1, pitch_of(width) * WIDTH, width, keys, weights, panel, 2, true);
}

/* Add a panel's queries, given as rows, to a block, by these weights. */
INLINE void add_to_block(global const numbers *rows, int keys, int width,
                         global const numbers *weights, global numbers *block) {
    for (int i = 0; i < pitch_of(width); i += 2)
        multiply(weights, PANEL, 1, keys, PANEL, rows + i, block + i, pitch_of(width), true);
}

OUTLINE void clear(global numbers *x, long count) {
    for (long i = 0; i < count; i++)
        x[i] = 0;
}

/* Copy `count` lines from line `first` on, and pad them with zeros to `rows` whole rows. */
OUTLINE void pack(const view x, global const element *head, int first, int count, int width,
                  int rows, global numbers *to) {
    int pitch = pitch_of(width);
    for (int row = 0; row < count; row++)
        for (int i = 0; i < pitch; i++)
            *to++ = load(head + (first + row) * x.line + i * WIDTH * x.depth, x.depth,
                         width - i * WIDTH);
    clear(to, (rows - count) * pitch);
}

OUTLINE void unpack(global const numbers *from, int count, int width, global element *to,
                    long stride) {
    for (int row = 0; row < count; row++, from += pitch_of(width), to += stride)
        for (int i = 0; i * WIDTH < width; i++)
            store_first(from[i], to + i * WIDTH, width - i * WIDTH);
}

/* Transpose `down` by `across` squares of WIDTH. */
OUTLINE void transpose(global const numbers *from, int down, int across, global numbers *to) {
    for (int row = 0; row < down; row++)
        for (int column = 0; column < across; column++) {
            numbers square[WIDTH];
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                square[i] = from[(row * WIDTH + i) * across + column];
            transpose_square(square);
#pragma unroll
            for (int i = 0; i < WIDTH; i++)
                to[(column * WIDTH + i) * down + row] = square[i];
        }
}

/* A panel's place: its head, its first query, and how many of its queries exist. */
typedef struct {
    int batch, head, query, count;
} place;

INLINE place place_panel(const plan p, int batch, int head, int panel) {
    return (place){batch, head, panel * PANEL, min(p.queries - panel * PANEL, PANEL)};
}

/* Load a panel's lines, both as rows and as lanes. */
INLINE void load_panel(const view x, global const element *from, const place at, int width,
                       global numbers *rows, global numbers *panel) {
    pack(x, from + head_offset(x, at.batch, at.head), at.query, at.count, width, PANEL, rows);
    transpose(rows, 2, pitch_of(width), panel);
}

INLINE void store_panel(global const numbers *panel, global numbers *rows, const place at,
                        int width, const view x, global element *to) {
    transpose(panel, pitch_of(width), 2, rows);
    unpack(rows, at.count, width, to + head_offset(x, at.batch, at.head) + at.query * x.line,
           x.line);
}

INLINE void load_block(const plan p, const view x, global const element *from, int batch, int head,
                       int key, int width, global numbers *block) {
    int count = min(p.keys - key, CPU_BLOCK);
    pack(x, from + head_offset(x, batch, head / p.sharing), key, count, width,
         round_up(count, ROWS), block);
}

/* Turn a panel's products with `count` keys from `key` on into scores. */
OUTLINE void score(const plan p, global const void *mask, const place at, int key, int count,
                   global numbers *scores) {
    for (int i = 0; i < 2 * count; i++)
        scores[i] *= NUMBER_OF(p.scale);
    long first =
        head_offset(p.mask, at.batch, at.head) + at.query * p.mask.line + key * p.mask.depth;
    global number *each = (global number *)scores;
    if (p.mask_kind && !p.mask.line) {
        for (int i = 0; i < 2 * count; i++)
            scores[i] += read_mask(mask, p.mask_kind, first + i / 2 * p.mask.depth);
    } else if (p.mask_kind) {
        for (int lane = 0; lane < at.count; lane++, first += p.mask.line)
            for (int i = 0; i < count; i++)
                each[i * PANEL + lane] += read_mask(mask, p.mask_kind, first + i * p.mask.depth);
    }
    if (!p.is_causal)
        return;
    lanewise lanes;
    for (int i = 0; i < WIDTH; i++)
        lanes.lane[i] = i;
    for (int i = 2 * max(at.query - key, 0); i < 2 * count; i++)
        scores[i] = lanes.all < key + i / 2 - at.query - i % 2 * WIDTH ? -INFINITY : scores[i];
}

INLINE words load_seeds(const plan p, global const uint *seeds, const place at, int half_panel) {
    uint each[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        each[i] = seeds[first_query(p, at.batch, at.head) + at.query +
                        min(half_panel * WIDTH + i, at.count - 1)];
    return IN_LANES(vload)(0, each);
}

/* Hand out `count` vectors of a worker's slab. The host's sum of them is in portable.c. */
INLINE global numbers *take(global numbers **slab, long count) {
    *slab += count;
    return *slab - count;
}

/* ---- Forward ---- */

/* Turn scores into weights, and bring a panel's peaks, totals and sums up to date for them. */
OUTLINE void weigh(const plan p, global const uint *seeds, const place at, int key, int count,
                   global numbers *scores, global numbers *state, global numbers *sums) {
    for (int side = 0; side < 2; side++) {
        numbers peak = state[side], total = 0;
        for (int i = 0; i < count; i++)
            peak = higher(peak, scores[2 * i + side]);
        numbers shift = FINITE_PEAK(peak), fade = decay(state[side] - shift);
#pragma unroll 2
        for (int i = 0; i < count; i++)
            total += scores[2 * i + side] = decay(scores[2 * i + side] - shift);
        state[side] = peak;
        state[2 + side] = state[2 + side] * fade + total;
        for (int i = 0; i < p.value_width; i++)
            sums[2 * i + side] *= fade;
        if (!seeds)
            continue;
        words seed = load_seeds(p, seeds, at, side);
        for (int i = 0; i < count; i++)
            scores[2 * i + side] *= dropout_factors(p, draw(seed, key + i));
    }
}

OUTLINE void forward_piece(FORWARD_PARAMETERS, global numbers *slab, int batch, int head,
                           int piece) {
    const int key_size = PANEL * pitch_of(p.key_width);
    const int value_size = PANEL * pitch_of(p.value_width);
    global numbers *keys = take(&slab, CPU_BLOCK / PANEL * key_size);
    global numbers *values = take(&slab, CPU_BLOCK / PANEL * value_size);
    global numbers *scores = take(&slab, 2 * CPU_BLOCK), *rows = take(&slab, key_size + value_size);
    global numbers *queries = take(&slab, PANELS * key_size);
    global numbers *sums = take(&slab, PANELS * value_size), *states = take(&slab, PANELS * 4);

    const int panels = divide_up(p.queries, PANEL);
    for (int first = piece; first < panels; first += PANELS * p.pieces) {
        int count = min(divide_up(panels - first, p.pieces), PANELS);
        clear(sums, count * value_size);
        for (int i = 0; i < count; i++) {
            place at = place_panel(p, batch, head, first + i * p.pieces);
            load_panel(p.q, q, at, p.key_width, rows, queries + i * key_size);
            states[4 * i] = states[4 * i + 1] = -INFINITY;
            states[4 * i + 2] = states[4 * i + 3] = 0;
        }
        int end = count_visible(p, (first + (count - 1) * p.pieces + 1) * PANEL);
        for (int key = 0; key < end; key += CPU_BLOCK) {
            load_block(p, p.k, k, batch, head, key, p.key_width, keys);
            load_block(p, p.v, v, batch, head, key, p.value_width, values);
            for (int i = 0; i < count; i++) {
                place at = place_panel(p, batch, head, first + i * p.pieces);
                int seen = min(count_visible(p, at.query + at.count) - key, CPU_BLOCK);
                if (seen <= 0)
                    continue;
                multiply_keys(keys, seen, p.key_width, queries + i * key_size, scores);
                score(p, mask, at, key, seen, scores);
                weigh(p, seeds, at, key, seen, scores, states + 4 * i, sums + i * value_size);
                add_to_panel(values, seen, p.value_width, scores, sums + i * value_size);
            }
        }
        for (int i = 0; i < count; i++) {
            place at = place_panel(p, batch, head, first + i * p.pieces);
            global numbers *state = states + 4 * i;
            for (int side = 0; side < 2; side++) {
                state[side] = FINITE_PEAK(state[side]);
                state[2 + side] = INVERSE(state[2 + side]);
            }
            for (int j = 0; j < 2 * p.value_width; j++)
                sums[i * value_size + j] *= state[2 + j % 2];
            store_panel(sums + i * value_size, rows, at, p.value_width, p.out, out);
            for (int j = 0; statistics && j < 2 * at.count; j++)
                statistics[2 * (first_query(p, batch, head) + at.query) + j] =
                    ((global number *)state)[j % 2 * PANEL + j / 2];
        }
    }
}

KERNEL void attention_forward(FORWARD_PARAMETERS, global numbers *slabs, long slab_size) {
    long tasks = (long)p.batches * p.heads * p.pieces;
    for (long index = get_group_id(0); index < tasks; index += get_num_groups(0)) {
        long head = index / p.pieces;
        forward_piece(FORWARD_ARGUMENTS, slabs + get_group_id(0) * slab_size,
                      head / p.heads, head % p.heads, index % p.pieces);
    }
}

/* ---- Backward ---- */

/* A panel's peaks, inverses and deltas. A query past the edge gets weights of 0. */
OUTLINE void load_state(const plan p, global const number *statistics, const place at,
                        global const numbers *results, global const numbers *gradients,
                        global numbers *state) {
    statistics += 2 * (first_query(p, at.batch, at.head) + at.query);
    for (int i = 0; i < PANEL; i++) {
        ((global number *)state)[i] = i < at.count ? statistics[2 * i] : INFINITY;
        ((global number *)state)[PANEL + i] = i < at.count ? statistics[2 * i + 1] : 0;
    }
    for (int side = 0; side < 2; side++) {
        numbers delta = 0;
        for (int i = 0; i < p.value_width; i++)
            delta += results[2 * i + side] * gradients[2 * i + side];
        state[4 + side] = delta;
    }
}

/* Turn scores into weights, and the gradients of those into the gradients of the products. */
OUTLINE void differentiate(const plan p, global const uint *seeds, const place at, int key,
                           int count, global const numbers *state, global numbers *scores,
                           global numbers *gradients) {
    for (int side = 0; side < 2; side++) {
        numbers peak = state[side], inverse = state[2 + side], delta = state[4 + side];
        words seed = seeds ? load_seeds(p, seeds, at, side) : 0;
        for (int i = 0; i < count; i++) {
            numbers weight = decay(scores[2 * i + side] - peak) * inverse;
            numbers factor = seeds ? dropout_factors(p, draw(seed, key + i)) : 1;
            scores[2 * i + side] = weight * factor;
            gradients[2 * i + side] =
                weight * NUMBER_OF(p.scale) * (gradients[2 * i + side] * factor - delta);
        }
    }
}

/* Every `step`-th panel or block, from the `first` on. */
typedef struct {
    int first, step;
} share;

/* The gradients of some panels' queries, of some blocks' keys and values, or of both, for the heads
 * from `first_head` on that share keys. Their sums have the same order whichever it is. */
OUTLINE void backward_piece(BACKWARD_PARAMETERS, global numbers *slab, int batch, int first_head,
                            share own_panels, share own_blocks, bool for_queries, bool for_keys) {
    const int key_size = PANEL * pitch_of(p.key_width);
    const int value_size = PANEL * pitch_of(p.value_width);
    const int keys_size = CPU_BLOCK / PANEL * key_size;
    const int values_size = CPU_BLOCK / PANEL * value_size;
    const int panels = divide_up(p.queries, PANEL), blocks = divide_up(p.keys, CPU_BLOCK);
    global numbers *keys = take(&slab, keys_size), *values = take(&slab, values_size);
    global numbers *weights = take(&slab, 2 * CPU_BLOCK), *d_products = take(&slab, 2 * CPU_BLOCK);
    global numbers *rows = take(&slab, value_size), *results = take(&slab, value_size);
    global numbers *query_rows = take(&slab, PANELS * key_size);
    global numbers *queries = take(&slab, PANELS * key_size);
    global numbers *d_queries = take(&slab, PANELS * key_size);
    global numbers *d_result_rows = take(&slab, PANELS * value_size);
    global numbers *d_results = take(&slab, PANELS * value_size), *states = take(&slab, PANELS * 6);
    const long block_size = keys_size + values_size; /* the rest has the gradients of each block */
    if (for_keys)
        clear(slab, divide_up(blocks - own_blocks.first, own_blocks.step) * block_size);

    for (int head = first_head; head < first_head + p.sharing; head++)
        for (int first = own_panels.first; first < panels; first += PANELS * own_panels.step) {
            int count = min(divide_up(panels - first, own_panels.step), PANELS);
            clear(d_queries, count * key_size);
            for (int i = 0; i < count; i++) {
                place at = place_panel(p, batch, head, first + i * own_panels.step);
                global numbers *d_result = d_results + i * value_size;
                load_panel(p.q, q, at, p.key_width, query_rows + i * key_size,
                           queries + i * key_size);
                load_panel(p.d_out, d_out, at, p.value_width, d_result_rows + i * value_size,
                           d_result);
                load_panel(p.out, out, at, p.value_width, rows, results);
                load_state(p, statistics, at, results, d_result, states + 6 * i);
            }
            int end = count_visible(p, (first + (count - 1) * own_panels.step + 1) * PANEL);
            global numbers *d_block = slab;
            for (int key = own_blocks.first * CPU_BLOCK; key < end;
                 key += own_blocks.step * CPU_BLOCK, d_block += block_size) {
                load_block(p, p.k, k, batch, head, key, p.key_width, keys);
                load_block(p, p.v, v, batch, head, key, p.value_width, values);
                for (int i = 0; i < count; i++) {
                    place at = place_panel(p, batch, head, first + i * own_panels.step);
                    int seen = min(count_visible(p, at.query + at.count) - key, CPU_BLOCK);
                    if (seen <= 0)
                        continue;
                    multiply_keys(keys, seen, p.key_width, queries + i * key_size, weights);
                    multiply_keys(values, seen, p.value_width, d_results + i * value_size,
                                  d_products);
                    score(p, mask, at, key, seen, weights);
                    differentiate(p, seeds, at, key, seen, states + 6 * i, weights, d_products);
                    if (for_queries)
                        add_to_panel(keys, seen, p.key_width, d_products, d_queries + i * key_size);
                    if (!for_keys)
                        continue;
                    clear(weights + 2 * seen, 2 * (round_up(seen, ROWS) - seen));
                    clear(d_products + 2 * seen, 2 * (round_up(seen, ROWS) - seen));
                    add_to_block(query_rows + i * key_size, seen, p.key_width, d_products, d_block);
                    add_to_block(d_result_rows + i * value_size, seen, p.value_width, weights,
                                 d_block + keys_size);
                }
            }
            for (int i = 0; for_queries && i < count; i++)
                store_panel(d_queries + i * key_size, query_rows,
                            place_panel(p, batch, head, first + i * own_panels.step), p.key_width,
                            p.dq, dq);
        }

    dk += head_offset(p.dk, batch, first_head / p.sharing);
    dv += head_offset(p.dv, batch, first_head / p.sharing);
    for (int key = own_blocks.first * CPU_BLOCK; for_keys && key < p.keys;
         key += own_blocks.step * CPU_BLOCK, slab += block_size) {
        int count = min(p.keys - key, CPU_BLOCK);
        unpack(slab, count, p.key_width, dk + key * p.dk.line, p.dk.line);
        unpack(slab + keys_size, count, p.value_width, dv + key * p.dv.line, p.dv.line);
    }
}

/* A whole head takes five products. In pieces it takes seven, as the gradients of its queries and
 * those of its keys are then tasks of their own. */
KERNEL void attention_backward(BACKWARD_PARAMETERS, global numbers *slabs, long slab_size) {
    const bool is_whole = p.pieces == 1;
    const int key_heads = p.heads / p.sharing;
    long pieces = (long)p.batches * key_heads * p.pieces;
    for (long index = get_group_id(0); index < (2 - is_whole) * pieces;
         index += get_num_groups(0)) {
        bool for_keys = index < pieces;
        long head = index % pieces / p.pieces;
        share some = {index % p.pieces, p.pieces}, every = {0, 1};
        backward_piece(BACKWARD_ARGUMENTS, slabs + get_group_id(0) * slab_size,
                       head / key_heads, head % key_heads * p.sharing, for_keys ? every : some,
                       for_keys ? some : every, is_whole || !for_keys, for_keys);
    }
}
