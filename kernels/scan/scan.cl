/* Inclusive scans. A line is cut into chunks, and each kernel has two uses: with no `out` it writes
 * each chunk's total, and then, given the scan of those as `carries`, it writes the result.
 * Elements are only ever combined in order, and in a grouping that the shape alone decides.
 *
 * Defined by the host: KIND and BITS, which select the element T; the ops ADD, MULTIPLY and MAXIMUM;
 * and STRIP, for scan_lines. The op is an argument, to save compiles. */

#include "math/scalar.cl"
#include "scan/plan.cl"
#include "scan/strip.cl"

/* An item walks one chunk of up to STRIP lines. This is the CPU's shape, and with a STRIP of 1 the
 * GPU's for lines that are segmented, very short, or not contiguous. */
kernel void scan_lines(const global T *restrict input, const global long *restrict segments,
                       const global T *carries, global T *restrict out, global T *totals,
                       global long *heads, T identity, scan_plan plan) {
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
            FN(scan_strip)(input, 0, carries, out, totals, 0, identity, &plan, ADD, slab, chunk, 0, 1);
        else
            FN(scan_strip)(input, segments, carries, out, totals, heads, identity, &plan, plan.op, slab,
                       chunk, column, STRIP > 1 ? min((long)STRIP, plan.inner - column) : 1);
    }
}

#if STRIP == 1
/* A padding slot after each item's elements keeps the items on different banks. */
#define SLOT(i) ((i) + (i) / PER_ITEM)
enum { PER_ITEM = ITEM_BYTES / sizeof(T), TILE = GROUP * PER_ITEM };

/* A group scans a tile of contiguous lines: one chunk of a long line, or several short lines, each
 * padded to `chunk`, a power of two from PER_ITEM to TILE. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
scan_tiles(const global T *restrict input, const global long *segments, const global T *carries,
           global T *restrict out, global T *totals, global long *heads, T identity, scan_plan plan) {
    local T tile[SLOT(TILE)], item_totals[GROUP], team_totals[GROUP / TEAM];
    int item = get_local_id(0), op = plan.op, chunk = plan.chunk, shift = 31 - clz(chunk);
    long group = get_group_id(0), line = group / plan.chunks, part = group - line * plan.chunks;
    line *= TILE >> shift;
    long start = line * plan.length + part * TILE;
    int lines = min(plan.outer - line, (long)TILE);
    int width = min(plan.length - part * TILE, (long)TILE);

    /* A full tile needs no checks, and has all of its loads in flight at once. */
    bool is_full = width == chunk && lines >= TILE >> shift;
    local T *stripe = tile + SLOT(item);
    T values[PER_ITEM];
    if (is_full) {
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            values[j] = FN(load)(input, plan.offset + start + item + j * GROUP, plan.reads_bools);
#pragma unroll
        for (int j = 0; j < PER_ITEM; j++)
            stripe[j * SLOT(GROUP)] = values[j];
    } else {
#pragma unroll 4
        for (int j = 0; j < PER_ITEM; j++) {
            int i = j * GROUP + item, row = i >> shift, column = i & (chunk - 1);
            bool is_inside = row < lines && column < width;
            long at = plan.offset + start + (is_inside ? row * width + column : 0);
            T element = FN(load)(input, at, plan.reads_bools);
            stripe[j * SLOT(GROUP)] = is_inside ? element : identity;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    local T *own = tile + SLOT(item * PER_ITEM);
    values[0] = own[0];
#pragma unroll
    for (int j = 1; j < PER_ITEM; j++)
        values[j] = FN(combine)(op, values[j - 1], own[j]);
    item_totals[item] = values[PER_ITEM - 1];
    barrier(CLK_LOCAL_MEM_FENCE);

    /* What comes before an item in its line: whole teams of items, then part of its own team. */
    int leader = item & -(chunk / PER_ITEM);
    T in_team = identity, before = identity;
    for (int i = max(leader, item & -TEAM); i < item; i++)
        in_team = FN(combine)(op, in_team, item_totals[i]);
    if (item % TEAM == TEAM - 1)
        team_totals[item / TEAM] = FN(combine)(op, in_team, values[PER_ITEM - 1]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = leader / TEAM; i < item / TEAM; i++)
        before = FN(combine)(op, before, team_totals[i]);
    before = FN(combine)(op, before, in_team);

    if (totals) {
        if (item == GROUP - 1)
            totals[group] = FN(combine)(op, before, values[PER_ITEM - 1]);
        return;
    }
    if (part)
        before = FN(combine)(op, carries[group - 1], before);
#pragma unroll
    for (int j = 0; j < PER_ITEM; j++)
        own[j] = FN(combine)(op, before, values[j]);
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 2
    for (int j = 0; j < PER_ITEM; j++) {
        int i = j * GROUP + item, row = i >> shift, column = i & (chunk - 1);
        if (row < lines && column < width)
            out[start + (row * width + column)] = stripe[j * SLOT(GROUP)];
    }
}
#endif
