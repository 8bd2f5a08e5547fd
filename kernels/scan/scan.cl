/* Inclusive scans. A line is cut into chunks, and each kernel has two uses: with no `out` it writes
 * each chunk's total, and then, given the scan of those as `carries`, it writes the result.
 * Elements are only ever combined in order, and in a grouping that the shape alone decides.
 *
 * Defined by the host: V, the element; COMPLEX; the ops ADD, MULTIPLY and MAXIMUM; STRIP for
 * scan_lines; GROUP and PER_ITEM for scan_tiles. The op is an argument, to save compiles. */

#define INLINE static inline __attribute__((always_inline))

typedef struct {
    long outer, length, inner;
    long chunk, chunks; /* the length of one, and how many make a line */
    long offset;
    int op, reads_bools;
    int are_heads; /* `segments` says where to restart, rather than holding keys */
    int unused;
} Plan;

INLINE V combine(int op, V a, V b) {
    if (op == ADD)
        return a + b;
#if COMPLEX
    if (op == MULTIPLY) {
        /* The identity must leave an infinity alone, and 0 * inf would not. */
        if (a.x == 1 && a.y == 0)
            return b;
        if (b.x == 1 && b.y == 0)
            return a;
        return (V)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    }
    if (a.x != a.x || a.y != a.y)
        return a;
    bool is_above = a.x > b.x || (a.x == b.x && a.y > b.y);
    return b.x == b.x && b.y == b.y && is_above == (op == MAXIMUM) ? a : b;
#else
    if (op == MULTIPLY)
        return a * b;
    return (op == MAXIMUM ? a > b : a < b) || a != a ? a : b;
#endif
}

INLINE V load(const global V *input, long at, bool reads_bools) {
    return reads_bools ? (V)(((const global uchar *)input)[at] != 0) : input[at];
}

/* A sum is kept in two parts. This often, the newer joins the older and keeps only what rounding
 * lost, so that errors do not grow with the length. */
enum { RUN = 32 };

INLINE void settle(int op, V identity, V *older, V *newer) {
    V sum = combine(op, *older, *newer);
    V lost = op == ADD ? (*older - sum) + *newer : identity;
    *older = sum;
    *newer = lost != 0 & lost - lost == 0 ? lost : identity;
}

/* Scan chunk `chunk` of `width` neighbouring lines, from `column` on, in slab `slab`. */
INLINE void scan_strip(const global V *input, const global long *segments, const global V *carries,
                       global V *out, global V *totals, global long *heads, V identity,
                       const Plan *plan, int op, long slab, long chunk, long column, int width) {
    long total_at = (slab * plan->chunks + chunk) * plan->inner + column;
    long first = chunk * plan->chunk, end = min(first + plan->chunk, plan->length);
    V older[STRIP], newer[STRIP];
    for (int c = 0; c < width; c++) {
        older[c] = carries && chunk ? carries[total_at - plan->inner + c] : identity;
        newer[c] = identity;
    }

    bool has_head = false;
    for (long run = first; run < end; run += RUN) {
        for (long i = run; i < min(run + RUN, end); i++) {
            if (segments && i && segments[i] != (plan->are_heads ? 0 : segments[i - 1])) {
                older[0] = newer[0] = identity;
                has_head = true;
            }
            long at = (slab * plan->length + i) * plan->inner + column;
            for (int c = 0; c < width; c++) {
                V element = load(input, plan->offset + at + c, plan->reads_bools);
                newer[c] = combine(op, newer[c], element);
                if (out)
                    out[at + c] = combine(op, older[c], newer[c]);
            }
        }
        for (int c = 0; c < width; c++)
            settle(op, identity, older + c, newer + c);
    }

    if (totals)
        for (int c = 0; c < width; c++)
            totals[total_at + c] = older[c];
    if (heads)
        heads[chunk] = has_head;
}

/* An item walks one chunk of up to STRIP lines. This is the CPU's shape, and with a STRIP of 1 the
 * GPU's for lines that are segmented, very short, or not contiguous. */
kernel void scan_lines(const global V *restrict input, const global long *restrict segments,
                       const global V *carries, global V *restrict out, global V *totals,
                       global long *heads, V identity, Plan plan) {
    long strips = (plan.inner + STRIP - 1) / STRIP, count = plan.outer * plan.chunks * strips;
    /* A CPU's items take neighbouring tasks, and a GPU's take turns. */
    long items = get_global_size(0), share = (count + items - 1) / items;
    for (long turn = 0; turn < share; turn++) {
        long task = STRIP > 1 ? get_global_id(0) * share + turn : turn * items + get_global_id(0);
        if (task >= count)
            return;
        long column = task % strips * STRIP, slab = task / strips / plan.chunks;
        long chunk = task / strips % plan.chunks;
        /* Constant arguments let the commonest case keep its sums in registers. */
        if (STRIP > 1 && plan.inner == 1 && plan.op == ADD && !segments)
            scan_strip(input, 0, carries, out, totals, 0, identity, &plan, ADD, slab, chunk, 0, 1);
        else
            scan_strip(input, segments, carries, out, totals, heads, identity, &plan, plan.op, slab,
                       chunk, column, STRIP > 1 ? min((long)STRIP, plan.inner - column) : 1);
    }
}

#if STRIP == 1
/* A padding slot after each item's elements keeps the items on different banks. */
#define SLOT(i) ((i) + (i) / PER_ITEM)
enum { TILE = GROUP * PER_ITEM, TEAM = 16 };

/* A group scans a tile of contiguous lines: one chunk of a long line, or several short lines, each
 * padded to `chunk`, a power of two from PER_ITEM to TILE. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
scan_tiles(const global V *restrict input, const global long *segments, const global V *carries,
           global V *restrict out, global V *totals, global long *heads, V identity, Plan plan) {
    local V tile[SLOT(TILE)], item_totals[GROUP], team_totals[GROUP / TEAM];
    int item = get_local_id(0), op = plan.op, chunk = plan.chunk, shift = 31 - clz(chunk);
    long group = get_group_id(0), line = group / plan.chunks, part = group - line * plan.chunks;
    line *= TILE >> shift;
    long start = line * plan.length + part * TILE;
    int lines = min(plan.outer - line, (long)TILE);
    int width = min(plan.length - part * TILE, (long)TILE);

    /* A full tile needs no checks, and has all of its loads in flight at once. */
    bool is_full = width == chunk && lines >= TILE >> shift;
    local V *stripe = tile + SLOT(item);
    V values[PER_ITEM];
    if (is_full) {
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            values[j] = load(input, plan.offset + start + item + j * GROUP, plan.reads_bools);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            stripe[j * SLOT(GROUP)] = values[j];
    } else {
#pragma unroll 4
        for (int j = 0; j < PER_ITEM; j++) {
            int i = j * GROUP + item, row = i >> shift, column = i & (chunk - 1);
            bool is_inside = row < lines && column < width;
            long at = plan.offset + start + (is_inside ? row * width + column : 0);
            V element = load(input, at, plan.reads_bools);
            stripe[j * SLOT(GROUP)] = is_inside ? element : identity;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    local V *own = tile + SLOT(item * PER_ITEM);
    values[0] = own[0];
#pragma unroll
    for (int j = 1; j < PER_ITEM; j++)
        values[j] = combine(op, values[j - 1], own[j]);
    item_totals[item] = values[PER_ITEM - 1];
    barrier(CLK_LOCAL_MEM_FENCE);

    /* What comes before an item in its line: whole teams of items, then part of its own team. */
    int leader = item & -(chunk / PER_ITEM);
    V in_team = identity, before = identity;
    for (int i = max(leader, item & -TEAM); i < item; i++)
        in_team = combine(op, in_team, item_totals[i]);
    if (item % TEAM == TEAM - 1)
        team_totals[item / TEAM] = combine(op, in_team, values[PER_ITEM - 1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = leader / TEAM; i < item / TEAM; i++)
        before = combine(op, before, team_totals[i]);
    before = combine(op, before, in_team);

    if (totals) {
        if (item == GROUP - 1)
            totals[group] = combine(op, before, values[PER_ITEM - 1]);
        return;
    }
    if (part)
        before = combine(op, carries[group - 1], before);
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++)
        own[j] = combine(op, before, values[j]);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 2
    for (int j = 0; j < PER_ITEM; j++) {
        int i = j * GROUP + item, row = i >> shift, column = i & (chunk - 1);
        if (row < lines && column < width)
            out[start + (row * width + column)] = stripe[j * SLOT(GROUP)];
    }
}
#endif
