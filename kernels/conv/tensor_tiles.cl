/* What the convolutions on tensor cores share. They read the copies of conv/channels_last.cl.
 *
 * A tile is 128 lines by TILE_N filters. Lines are pixels and terms are depth, or FOR_WEIGHTS the
 * other way round. Depth runs over channels first, so eight steps of it are one chunk of 16 bytes;
 * `channels` counts the copies' padding, as the geometry's depth does. A stage in shared memory
 * holds 64 terms of each of the PARTS, in the runs and blocks of matmul/ring.cl. */
#include "conv/common.cl"

#define STAGE_TERMS 64
#define WINDOW_BYTES (2 * BLOCK_BYTES)
#define DENSE_RUNS (FOR_WEIGHTS && TILE_N < 64 ? 64 : TILE_N)
#define PART_BYTES (WINDOW_BYTES + DENSE_RUNS * RUN_BYTES)
#define STAGE_BYTES (PARTS * PART_BYTES)

/* An item copies the same chunk of every 16th run. */
#define RUN_STEP 16
#define OWN_RUN ((int)get_local_id(0) / 8)
#define OWN_CHUNK ((int)get_local_id(0) % 8)

#if FOR_WEIGHTS
#define LINES g.depth
#define TERMS g.pixels
#else
#define LINES g.pixels
#define TERMS g.depth
#endif

typedef struct {
    int filter, line, group, piece, start, end;
} tile;

INLINE tile tile_of(const conv_geometry g, uint index) {
    tile t;
    t.filter = take_digit(&index, divide_up(g.filters, TILE_N)) * TILE_N;
    t.line = take_digit(&index, divide_up(LINES, TILE_M)) * TILE_M;
    t.group = take_digit(&index, g.groups);
    t.piece = index;
    t.start = t.piece * g.span;
    t.end = t.start + min(g.span, TERMS - t.start);
    return t;
}

INLINE int4 tap_of(const conv_geometry g, conv_divisor channels, int depth) {
    int position = divide(depth, channels);
    int4 tap = TAP(position);
    tap.s0 = depth - position * channels.length;
    return tap;
}

/* ---- Gathering. The first 128 items of a group do it. ---- */

/* Where this item's first chunk goes, in a stage. */
#define OWN_PLACE (OWN_RUN * RUN_BYTES + (OWN_CHUNK ^ OWN_RUN % 8) * 16)

/* Start copying each part of a chunk, or zeros, to this item's `i`-th run. */
INLINE void copy_chunk(uint to, int i, global const ushort *from, long part_stride, bool exists) {
#pragma unroll
    for (int part = 0; part < PARTS; part++)
        ASM("{\n.reg .pred missing;\nsetp.eq.s32 missing, %2, 0;\n"
            "cp.async.cg.shared.global [%0], [%1], 16, missing;\n}"
            :
            : "r"(to + part * PART_BYTES + i * RUN_STEP * RUN_BYTES), "l"(from + part * part_stride),
              "r"((int)exists)
            : "memory");
}

INLINE void copy_window(const conv_geometry g, uint to, int i, global const ushort *x,
                        long part_stride, int4 spot) {
    copy_chunk(to, i, x + spot.s0, part_stride, is_inside(g, spot));
}

#if FOR_WEIGHTS
/* A run is a pixel, and a block has 64 steps of depth, or 64 filters. */
#define SPOTS 2
#define DENSE g.y

INLINE int4 spot_of_line(const conv_geometry g, conv_divisor channels, const tile t, int i) {
    int depth = t.line + 64 * i + 8 * OWN_CHUNK;
    return depth < g.depth ? spot_of_tap(g, tap_of(g, channels, depth)) : NOWHERE;
}

INLINE void fill_stage(const conv_geometry g, conv_divisor channels, const tile t, int term,
                       const int4 *spots, global const ushort *x, global const ushort *y,
                       long2 part_strides, uint to) {
#pragma unroll
    for (int i = 0; i < 4; i++) {
        int pixel = term + OWN_RUN + i * RUN_STEP;
        int4 spot = pixel < t.end ? spot_of_pixel(g, PIXEL(pixel)) : NOWHERE;
#pragma unroll
        for (int block = 0; block < 2; block++)
            copy_window(g, to, 4 * block + i, x, part_strides.s0, spot + spots[block]);
#pragma unroll
        for (int block = 0; block < DENSE_RUNS / 64; block++) {
            int filter = t.filter + 64 * block + 8 * OWN_CHUNK;
            copy_chunk(to + WINDOW_BYTES, 4 * block + i, y + (pixel * g.y.axes[2] + filter),
                       part_strides.s1, pixel < t.end && filter < g.filters);
        }
    }
}
#else
/* A run is a pixel, or a filter. A lane gets the sums of runs r and r + 8, so those are
 * given neighbouring pixels. */
#define SPOTS 8
#define DENSE g.w

INLINE int4 spot_of_line(const conv_geometry g, conv_divisor channels, const tile t, int i) {
    int pixel = t.line + i * RUN_STEP + OWN_RUN % 8 * 2 + OWN_RUN / 8;
    return pixel < g.pixels ? spot_of_pixel(g, PIXEL(pixel)) : NOWHERE;
}

INLINE void fill_stage(const conv_geometry g, conv_divisor channels, const tile t, int term,
                       const int4 *spots, global const ushort *x, global const ushort *w,
                       long2 part_strides, uint to) {
    int depth = term + 8 * OWN_CHUNK, filter = t.filter + OWN_RUN;
    int4 tap = tap_of(g, channels, depth), spot = depth < t.end ? spot_of_tap(g, tap) : NOWHERE;
#pragma unroll
    for (int i = 0; i < SPOTS; i++)
        copy_window(g, to, i, x, part_strides.s0, spot + spots[i]);
    int offset = filter * g.w.outer + offset_in_w(g, tap);
    int filters_left = depth < t.end ? g.filters - filter : 0;
#pragma unroll
    for (int i = 0; i < TILE_N / RUN_STEP; i++)
        copy_chunk(to + WINDOW_BYTES, i, w + (offset + i * RUN_STEP * g.w.outer), part_strides.s1,
                   i * RUN_STEP < filters_left);
}
#endif

/* ---- Storing. The whole warp does it, for the fragments of 16 lines from `line` on. ---- */

#if RUN == 4
#define FILTER_OF_RUN(i) (8 * (i))
#define IS_LOWER(i) 0

/* Two lanes trade halves, so that each has four neighbouring pixels of one filter. */
INLINE float4 take_run(const float *sums, int i) {
    bool odd = get_local_id(0) & 4;
    sums += 4 * i;
    float first = odd ? sums[0] : sums[1], second = odd ? sums[2] : sums[3];
    ASM("shfl.sync.bfly.b32 %0, %0, 4, 31, -1;\nshfl.sync.bfly.b32 %1, %1, 4, 31, -1;"
        : "+f"(first), "+f"(second));
    return odd ? (float4)(first, second, sums[1], sums[3]) : (float4)(sums[0], sums[2], first, second);
}

#if !HAS_EPILOGUE
INLINE void end_put(OUTPUT_PARAMETERS, int index, int count, begun_put begun, float4 run) {
#if STORES_NUMBERS
    *(global float4 *)((global float *)out + index) = run;
#else
    *(global uint2 *)((global element *)out + index) =
        (uint2)(narrow_pair(run.s0, run.s1), narrow_pair(run.s2, run.s3));
#endif
}
#endif
#else
#define FILTER_OF_RUN(i) ((i) / 4 * 8 + (i) % 2)
#define IS_LOWER(i) ((i) / 2 % 2)

INLINE float take_run(const float *sums, int i) { return sums[i]; }
#endif

/* The runs whose loads are in flight together, in up to 32 registers. */
#define IN_FLIGHT (RUN == 4 && sizeof(begun_put) > 32 ? 2 : 4)

INLINE void put_fragments(const conv_geometry g, conv_divisor channels, OUTPUT_PARAMETERS,
                          const tile t, int line, const float *sums) {
    int lane = get_local_id(0) % 32, filter = t.filter + lane % 4 * 2 + (RUN == 4) * (lane / 4 % 2);
    int pitch = FOR_WEIGHTS ? g.w.outer : g.y.channel, first[2], filters_left[2];
#pragma unroll
    for (int lower = 0; lower < 2; lower++) {
#if FOR_WEIGHTS
        int depth = line + lane / 4 + 8 * lower;
        int4 tap = tap_of(g, channels, depth);
        int offset = origin(g.w, t.group) + offset_in_w(g, tap);
        bool exists = depth < g.depth && tap.s0 < g.channels;
#else
        int pixel = line + (RUN == 4 ? lane / 8 * 4 : lane / 4 * 2 + lower);
        int offset = origin(g.y, t.group) + offset_in_y(g, PIXEL(pixel));
        bool exists = pixel < g.pixels;
#endif
        first[lower] = offset + t.piece * g.piece_stride + filter * pitch;
        filters_left[lower] = exists ? g.filters - filter : 0;
    }
#define INDEX(i) (first[IS_LOWER(i)] + FILTER_OF_RUN(i) * pitch)
#define EXISTS(i) (FILTER_OF_RUN(i) < filters_left[IS_LOWER(i)])
#pragma unroll
    for (int start = 0; start < TILE_N / 2 / RUN; start += IN_FLIGHT) {
        begun_put begun[IN_FLIGHT];
#pragma unroll
        for (int i = start; i < start + IN_FLIGHT; i++)
            begun[i - start] = begin_put(OUTPUT, EXISTS(i) ? INDEX(i) : 0, RUN);
#pragma unroll
        for (int i = start; i < start + IN_FLIGHT; i++) {
            RUN_OF(float) run = take_run(sums, i);
            if (EXISTS(i))
                end_put(OUTPUT, INDEX(i), RUN, begun[i - start], run);
        }
    }
}
