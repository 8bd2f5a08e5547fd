/* Convolutions on a CPU with too few filters in a group to share their windows. Instead a task takes
 * one filter of TILE_GROUPS groups, which share the work of finding the padding. */
#include "conv/strips.cl"

/* Fill a row of the panel for each group, with the windows at one `tap`. */
OUTLINE void gather_groups(const conv_geometry *g, const source x, const strip *strips, int4 tap,
                           int groups, numbers *panel) {
    int4 spot = spot_of_tap(*g, tap);
    for (int i = 0; i < STRIPS; i++)
        gather(x, &strips[i].x, lanes_inside(g, &strips[i], spot), spot.s0, g->x.group, groups,
               panel + i, STRIPS);
}

#if !FOR_WEIGHTS
OUTLINE void run_task(const conv_geometry *g, global const element *x, global const element *w,
                      long2 readable, OUTPUT_PARAMETERS, uint index) {
    int filter = take_digit(&index, g->filters);
    int pixel = take_digit(&index, divide_up(g->pixels, STRIPS * WIDTH)) * STRIPS * WIDTH;
    int group = index * TILE_GROUPS, groups = min(TILE_GROUPS, g->groups - group);
    w += origin(g->w, group) + filter * g->w.outer;

    strip strips[STRIPS];
    place_strips(g, pixel, g->pixels, strips);
    numbers panel[TILE_GROUPS * STRIPS], sums[TILE_GROUPS * STRIPS + 1];
    for (int i = 0; i < groups * STRIPS; i++)
        sums[i] = 0;
    for (int step = 0; step < g->depth; step++) {
        int4 tap = tap_at(g, step);
        gather_groups(g, source_of_x(g, x, readable.s0, group), strips, tap, groups, panel);
        for (int row = 0; row < groups; row++) {
            number weight = widen(w[offset_in_w(*g, tap) + row * g->w.group]);
#pragma unroll
            for (int i = 0; i < STRIPS; i++)
                sums[row * STRIPS + i] += weight * panel[row * STRIPS + i];
        }
    }
    put_strips(OUTPUT, strips, origin(g->y, group) + filter * g->y.channel, g->y.group,
               groups, sums);
}
#else
/* Each lane sums its own pixels for TILE_DEPTH weights, and the lanes are added at the end. */
OUTLINE void run_task(const conv_geometry *g, global const element *x, global const element *y,
                      long2 readable, OUTPUT_PARAMETERS, uint index) {
    int first = take_digit(&index, divide_up(g->depth, TILE_DEPTH)) * TILE_DEPTH;
    int filter = take_digit(&index, g->filters);
    int group = take_digit(&index, divide_up(g->groups, TILE_GROUPS)) * TILE_GROUPS, piece = index;
    int depth = min(TILE_DEPTH, g->depth - first), groups = min(TILE_GROUPS, g->groups - group);
    int start = piece * g->span, end = start + min(g->span, g->pixels - start);

    numbers panel[TILE_GROUPS * STRIPS], factors[TILE_GROUPS * STRIPS];
    numbers sums[TILE_DEPTH][TILE_GROUPS];
    for (int i = 0; i < depth * TILE_GROUPS; i++)
        sums[i / TILE_GROUPS][i % TILE_GROUPS] = 0;
    for (int pixel = start; pixel < end; pixel += STRIPS * WIDTH) {
        strip strips[STRIPS];
        place_strips(g, pixel, end, strips);
        for (int i = 0; i < STRIPS; i++)
            gather(source_of_y(g, y, readable.s1, group), &strips[i].y, strips[i].exists,
                   filter * g->y.channel, g->y.group, groups, factors + i, STRIPS);
        for (int step = 0; step < depth; step++) {
            gather_groups(g, source_of_x(g, x, readable.s0, group), strips, tap_at(g, first + step),
                          groups, panel);
            for (int row = 0; row < groups; row++) {
#pragma unroll
                for (int i = 0; i < STRIPS; i++)
                    sums[step][row] += factors[row * STRIPS + i] * panel[row * STRIPS + i];
            }
        }
    }

    int to = origin(g->w, group) + piece * g->piece_stride + filter * g->w.outer + first;
    for (int row = 0; row < groups; row++)
        for (int step = 0; step < depth; step++) {
            number total = 0;
            for (int lane = 0; lane < WIDTH; lane++)
                total += ((const number *)&sums[step][row])[lane];
            put(OUTPUT, to + row * g->w.group + step, total);
        }
}
#endif

KERNEL void conv_depthwise(const conv_geometry g, global const element *restrict x,
                           global const element *restrict dense, OUTPUT_PARAMETERS, long2 readable) {
    FOR_OWN_TASKS(index)
        run_task(&g, x, dense, readable, OUTPUT, index);
}
