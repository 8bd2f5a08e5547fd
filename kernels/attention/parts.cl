/* Copies of attention's operands that the kernels for tensor cores can read. A float32 becomes
 * three bfloat16 parts that add up to it, and each part of a head is then a head of its own. */
#include "matmul/fragments.cl"
#include "attention/common.cl"

#define PARTS (sizeof(element) == 4 ? 3 : 1)

/* An item takes eight neighbours. The launch's items go through the operand as often as needed. */
INLINE void copy(const plan p, global const element *from, const view x, int heads, int lines,
                 int width, global ushort *to, const view y) {
    const uint chunks = width / 8, count = (uint)p.batches * heads * lines * chunks;
    const bool is_aligned = x.depth == 1 && (x.offset | x.batch | x.head | x.line) % 4 == 0;
    for (uint index = get_global_id(0); index < count; index += get_global_size(0)) {
        uint row = index / chunks, column = index % chunks * 8, line = row % lines;
        uint batch = row / lines / heads, head = row / lines % heads;
        global const element *source = from + head_offset(x, batch, head) + line * x.line;
        global ushort *target = to + head_offset(y, batch, head * PARTS) + line * y.line + column;
        element each[8];
#pragma unroll
        for (int i = 0; i < 8; i += 4) {
            GLUE(ELEMENT, 4) four;
            global const element *first = source + (column + i) * x.depth;
            if (is_aligned)
                four = *(global const GLUE(ELEMENT, 4) *)first;
            else
                four = (GLUE(ELEMENT, 4))(first[0], first[x.depth], first[2 * x.depth],
                                          first[3 * x.depth]);
            each[i] = four.s0, each[i + 1] = four.s1, each[i + 2] = four.s2, each[i + 3] = four.s3;
        }
#pragma unroll
        for (int part = 0; part < PARTS; part++) {
            uint pairs[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
#ifdef FORMAT_float32
                pairs[i] = take_part(&each[2 * i], &each[2 * i + 1]);
#else
                pairs[i] = upsample(each[2 * i + 1], each[2 * i]);
#endif
            *(global uint4 *)(target + part * y.head) =
                (uint4)(pairs[0], pairs[1], pairs[2], pairs[3]);
        }
    }
}

/* `into` has the views of the copies. Bit i of `wanted` asks for that of the i-th operand. */
kernel void attention_parts(const plan p, global const element *restrict q,
                            global const element *restrict k, global const element *restrict v,
                            global const element *restrict d_out, const plan into,
                            global ushort *restrict copies, int wanted) {
    if (wanted & 1)
        copy(p, q, p.q, p.heads, p.queries, p.key_width, copies, into.q);
    if (wanted & 2)
        copy(p, k, p.k, p.heads / p.sharing, p.keys, p.key_width, copies, into.k);
    if (wanted & 4)
        copy(p, v, p.v, p.heads / p.sharing, p.keys, p.value_width, copies, into.v);
    if (wanted & 8)
        copy(p, d_out, p.d_out, p.heads, p.queries, p.value_width, copies, into.d_out);
}
