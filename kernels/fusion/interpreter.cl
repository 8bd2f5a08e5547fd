/* The interpreter: the same templates and arithmetic, driven by a list of instructions.
 *
 * fusion/interpreter.c writes the list. It is a series of sections, each a count and then that
 * many pairs of words; the section of a reduction ends with the pair that describes it. That
 * file also supplies `evaluate`, a switch over every op and cast for every type. */

#define CODE(word) ((word) & 15)
#define DTYPE(word) ((word) >> 4 & 15)
#define DETAIL(word) ((word) >> 8) /* a selector, a constant's word, or a slot and its mode */
#define REGISTER(word, n) (&registers[(word) >> (8 * (n)) & 255])

typedef struct {
    untyped registers[REGISTER_COUNT];
    int section;
} row_values;

typedef char element_values;

/* NVIDIA's compiler would copy the struct a byte at a time. */
INLINE untyped read_register(const untyped *x) {
    untyped copy;
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++)
        copy.plane[p] = x->plane[p];
    return copy;
}

INLINE untyped read_register_lane(const untyped *x, int l) {
    untyped copy;
#pragma unroll
    for (int p = 0; p < UNTYPED_PLANES; p++)
        copy.plane[p] = ((const uint *)&x->plane[p])[l];
    return copy;
}

/* A GPU computes lanes one by one anyway. Looping over them halves the time to compile. */
OUTLINE void apply(int selector, untyped *out, const untyped *a, const untyped *b, const untyped *c) {
#if GROUP == 1
    *out = evaluate(selector, read_register(a), read_register(b), read_register(c));
#else
    SHORT_LOOP for (int l = 0; l < LANES; l++) {
        untyped x = evaluate(selector, read_register_lane(a, l), read_register_lane(b, l), read_register_lane(c, l));
#pragma unroll
        for (int p = 0; p < UNTYPED_PLANES; p++)
            ((uint *)&out->plane[p])[l] = x.plane[p].s0;
    }
#endif
}

/* Bring what an op gave back into the range of a narrow dtype. */
INLINE void narrow(untyped *x, int dtype) {
    u32 *bits = &x->plane[0];
    switch (dtype) {
    case DTYPE_BOOL: *bits = AS(uint, narrow_bool(AS(int, *bits))); break;
    case DTYPE_INT8: *bits = AS(uint, narrow_int8(AS(int, *bits))); break;
    case DTYPE_INT16: *bits = AS(uint, narrow_int16(AS(int, *bits))); break;
    case DTYPE_UINT8: *bits = narrow_uint8(*bits); break;
    case DTYPE_UINT16: *bits = narrow_uint16(*bits); break;
    case DTYPE_FLOAT16: *bits = AS(uint, narrow_float16(AS(float, *bits))); break;
    case DTYPE_BFLOAT16: *bits = AS(uint, narrow_bfloat16(AS(float, *bits))); break;
    }
}

INLINE u32 decode_short(bytes_2 x, int dtype) {
    if (dtype == DTYPE_FLOAT16)
        return AS(uint, decode_float16(x));
    return dtype == DTYPE_BFLOAT16 ? AS(uint, decode_bfloat16(x)) : decode_uint16(x);
}

INLINE bytes_2 encode_short(u32 x, int dtype) {
    if (dtype == DTYPE_FLOAT16)
        return encode_float16(AS(float, x));
    return dtype == DTYPE_BFLOAT16 ? encode_bfloat16(AS(float, x)) : encode_uint16(x);
}

/* A load, or a gather if `offsets` is not NULL. */
#define READ(bytes)                                                  \
    (offsets ? gather_##bytes(PASS, slot, unpack_i64(read_register(offsets))) \
             : load_##bytes(PASS, c, slot, mode))

OUTLINE void read(FRAME, cursor c, int word, const untyped *offsets, untyped *out) {
    int dtype = DTYPE(word), slot = DETAIL(word) & 255, mode = DETAIL(word) >> 8;
    switch (DTYPE_SIZE(dtype)) {
    case 1: out->plane[0] = decode_uint8(READ(1)); break;
    case 2: out->plane[0] = decode_short(READ(2), dtype); break;
    case 4: out->plane[0] = READ(4); break;
    case 8: *out = pack_u64(READ(8)); break;
#if UNTYPED_PLANES == 4
    case 16: *out = pack_c128(decode_complex128(READ(16))); break;
#endif
    }
    if (dtype <= DTYPE_INT16)
        narrow(out, dtype);
}

/* A store, or a scatter if `offsets` is not NULL. */
#define WRITE(bytes, values)                                                     \
    (offsets ? scatter_##bytes(PASS, c, slot, unpack_i64(read_register(offsets)), values) \
             : store_##bytes(PASS, c, slot, mode, values))

OUTLINE void write(FRAME, cursor c, int word, const untyped *offsets, const untyped *x) {
    int dtype = DTYPE(word), slot = DETAIL(word) & 255, mode = DETAIL(word) >> 8;
    switch (DTYPE_SIZE(dtype)) {
    case 1: WRITE(1, encode_uint8(x->plane[0])); break;
    case 2: WRITE(2, encode_short(x->plane[0], dtype)); break;
    case 4: WRITE(4, x->plane[0]); break;
    case 8: WRITE(8, unpack_u64(read_register(x))); break;
#if UNTYPED_PLANES == 4
    case 16: WRITE(16, encode_complex128(unpack_c128(read_register(x)))); break;
#endif
    }
}

OUTLINE void interpret(FRAME, cursor c, int section, untyped *registers) {
    for (int at = section + 1, end = at + 2 * words[section]; at < end; at += 2) {
        int word = words[at], places = words[at + 1];
        untyped *out = REGISTER(places, 0), *a = REGISTER(places, 1), *b = REGISTER(places, 2);
        switch (CODE(word)) {
        case CODE_CONSTANT:
            *out = constant_at(PASS, DETAIL(word), (DTYPE_SIZE(DTYPE(word)) + 3) / 4);
            break;
        case CODE_COUNT:
            *out = pack_i64(count(PASS, c, DETAIL(word) & 255, DETAIL(word) >> 8));
            break;
        case CODE_BELOW:
            out->plane[0] = AS(uint, below(PASS, c, DETAIL(word) & 255, DETAIL(word) >> 8));
            break;
        case CODE_LOAD: read(PASS, c, word, 0, out); break;
        case CODE_GATHER: read(PASS, c, word, a, out); break;
        case CODE_STORE: write(PASS, c, word, 0, a); break;
        case CODE_SCATTER: write(PASS, c, word, b, a); break;
        case CODE_CAST:
        case CODE_APPLY:
            apply(DETAIL(word), out, a, b, REGISTER(places, 3));
            narrow(out, DTYPE(word));
        }
    }
}

/* The index of the current section's last pair. */
INLINE int last_pair(FRAME, const row_values *row) {
    return row->section + 2 * words[row->section] - 1;
}

INLINE void begin(FRAME, cursor c, row_values *row) { row->section = words[WORD_CODE]; }

/* Phase 0 only stores; phase 1 reduces. */
INLINE void fetch_0(FRAME, cursor c, element_values *element) {}
INLINE void fetch_1(FRAME, cursor c, element_values *element) {}

INLINE void step_0(FRAME, cursor c, row_values *row, element_values *element) {
    interpret(PASS, c, row->section, row->registers);
}

INLINE untyped step_1(FRAME, cursor c, row_values *row, element_values *element) {
    step_0(PASS, c, row, element);
    return read_register(&row->registers[words[last_pair(PASS, row) + 1] >> 8 & 255]);
}

INLINE untyped identity(FRAME, const row_values *row) {
    int at = last_pair(PASS, row);
    return constant_at(PASS, (uint)words[at + 1] >> 16, (DTYPE_SIZE(DTYPE(words[at])) + 3) / 4);
}

INLINE untyped combine(FRAME, const row_values *row, untyped a, untyped b) {
    apply(DETAIL(words[last_pair(PASS, row)]), &a, &a, &b, &b);
    return a;
}

INLINE void finish_1(FRAME, cursor c, cursor result, row_values *row, untyped total) {
    int at = last_pair(PASS, row);
    narrow(&total, DTYPE(words[at]));
    row->registers[words[at + 1] & 255] = total;
    row->section = at + 2;
}

#define PHASE 0
#include "fusion/phase.cl"

#define PHASE 1
#define A untyped
#define PLANES UNTYPED_PLANES
#define IDENTITY identity(PASS, row)
#define COMBINE(a, b) combine(PASS, row, a, b)
#include "fusion/phase.cl"

/* After the reductions come a section that stores results and one that stores elements. */
INLINE void run_phases(FRAME, share s, row_values *row, element_values *kept, local uint *scratch) {
    for (int i = 0; i < words[WORD_REDUCTIONS]; i++)
        phase_1(PASS, s, row, kept, scratch);
    if (s.member == 0)
        interpret(PASS, result_cursor(PASS, s, 0), row->section, row->registers);
    row->section += 1 + 2 * words[row->section];
    if (words[row->section])
        phase_0(PASS, s, row, kept, scratch);
}

#include "fusion/map.cl"
#include "fusion/rows.cl"

/* The words come by value if they fit, or else in `spilled`. They and the pointers are copied to
 * `shared`, which is an argument because PoCL 3 crashes if a local variable reaches an OUTLINE. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
fused(BUFFER_PARAMETERS, global const POSITION *spilled, word_block block, local ulong *shared) {
    global uchar *local *buffers = (global uchar *local *)shared;
    local POSITION *words = (local POSITION *)(shared + BUFFER_COUNT);
    local u32 scratch[UNTYPED_PLANES * GROUP];
    bool by_value = block.words[WORD_TOTAL] <= BLOCK_WORDS;
    for (int i = get_local_id(0); i < block.words[WORD_TOTAL]; i += GROUP)
        words[i] = by_value ? block.words[i] : spilled[i];
    if (get_local_id(0) == 0) {
        global uchar *given[BUFFER_COUNT];
        LIST_BUFFERS(given);
#pragma unroll
        for (int i = 0; i < BUFFER_COUNT; i++)
            buffers[i] = given[i];
    }
#if GROUP > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (FORM == FORM_MAP)
        run_map(PASS);
    else
        run_rows(PASS, (local uint *)scratch);
}
