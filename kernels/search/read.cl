/* Reading a `strided` vector as the type T, to which its dtype promotes. */

#ifndef READS_ONCE
#define READS_ONCE
/* Words that are read once. If STREAM is set, NVIDIA evicts them first, and keeps bins cached. */
INLINE uint stream_uint(const global void *data, long at) {
#if PTX && STREAM
    uint word;
    __asm__ volatile("ld.global.cs.b32 %0, [%1];"
                     : "=r"(word)
                     : "l"((const global uint *)data + at));
    return word;
#else
    return ((const global uint *)data)[at];
#endif
}

INLINE ulong stream_ulong(const global void *data, long at) {
#if PTX && STREAM
    ulong word;
    __asm__ volatile("ld.global.cs.b64 %0, [%1];"
                     : "=l"(word)
                     : "l"((const global ulong *)data + at));
    return word;
#else
    return ((const global ulong *)data)[at];
#endif
}
#endif

INLINE T FN(read_one)(const global void *data, long at, int kind, int size) {
#if KIND == KIND_COMPLEX
    return ((const global T *)data)[at];
#else
#if KIND == KIND_REAL && BITS == 64
    if (kind == KIND_REAL && size == 8)
        return as_double(stream_ulong(data, at));
#endif
    if (KIND == KIND_REAL && kind == KIND_REAL)
        return as_float(stream_uint(data, at));
    bool is_signed = kind == KIND_SIGNED;
    if (size == 1)
        return is_signed ? ((const global char *)data)[at] : ((const global uchar *)data)[at];
    if (size == 2)
        return is_signed ? ((const global short *)data)[at] : ((const global ushort *)data)[at];
    if (size == 4) {
        uint word = stream_uint(data, at);
        return is_signed ? (T)(int)word : (T)word;
    }
    ulong word = stream_ulong(data, at);
    return is_signed ? (T)(long)word : (T)word;
#endif
}

/* `count` neighbours, all of which exist. */
INLINE void FN(read_run)(const global void *data, strided vector, long first, int count, T *out) {
    long at = vector.offset + first * vector.stride;
    if (vector.stride == 1 && vector.kind == KIND && vector.size == 4) {
        for (int i = 0; i < count; i++)
            out[i] = FN(read_one)(data, at + i, KIND, 4);
    } else if (vector.stride == 1 && vector.kind == KIND && vector.size == 8) {
        for (int i = 0; i < count; i++)
            out[i] = FN(read_one)(data, at + i, KIND, 8);
    } else {
        ROLLED
        for (int i = 0; i < count; i++)
            out[i] = FN(read_one)(data, at + i * vector.stride, vector.kind, vector.size);
    }
}

INLINE void FN(read_tail)(const global void *data, strided vector, long first, T *out) {
    ROLLED
    for (int j = 0; j < BATCH; j++) {
        long index = min(first + j, vector.count - 1);
        out[j] =
            FN(read_one)(data, vector.offset + index * vector.stride, vector.kind, vector.size);
    }
}

INLINE void FN(read_each)(const global void *data, strided vector, int kind, int size, long first,
                          long step, T *out) {
    OVER_BATCH
    for (int j = 0; j < BATCH; j++) {
        long index = min(first + j * step, vector.count - 1);
        out[j] = FN(read_one)(data, vector.offset + index * vector.stride, kind, size);
    }
}

/* BATCH elements, `step` apart, which on a CPU is 1; past the end, the last one repeats. The
 * commonest dtypes get copies of the loop with no branch between their loads. */
INLINE void FN(read)(const global void *data, strided vector, long first, long step, T *out) {
    if (BATCH == CPU_BATCH && first + BATCH <= vector.count)
        FN(read_run)(data, vector, first, BATCH, out);
    else if (BATCH == CPU_BATCH)
        FN(read_tail)(data, vector, first, out);
    else if (vector.kind == KIND && vector.size == 4)
        FN(read_each)(data, vector, KIND, 4, first, step, out);
    else if (vector.kind == KIND && vector.size == 8)
        FN(read_each)(data, vector, KIND, 8, first, step, out);
    else
        FN(read_each)(data, vector, vector.kind, vector.size, first, step, out);
}
