#include "fusion/source.h"

#include "kernels.h"

/* In an order in which each file finds what it builds on. */
static const struct {
    ct_dtype dtype;
    const char *scalar;
    const char *arithmetic;
} types[] = {
    {CT_INT32, "int", ct_cl_math_integer},       {CT_UINT32, "uint", ct_cl_math_integer},
    {CT_INT64, "long", ct_cl_math_integer},      {CT_UINT64, "ulong", ct_cl_math_integer},
    {CT_FLOAT32, "float", ct_cl_math_real},      {CT_FLOAT64, "double", ct_cl_math_real},
    {CT_COMPLEX64, "float", ct_cl_math_complex}, {CT_COMPLEX128, "double", ct_cl_math_complex},
};

static const char *const suffixes[CT_DTYPE_COUNT] = {
    [CT_INT32] = "i32",     [CT_UINT32] = "u32",      [CT_INT64] = "i64",   [CT_UINT64] = "u64",
    [CT_FLOAT16] = "f16",   [CT_BFLOAT16] = "bf16",   [CT_FLOAT32] = "f32", [CT_FLOAT64] = "f64",
    [CT_COMPLEX64] = "c64", [CT_COMPLEX128] = "c128",
};

const char *ct_source_type(ct_dtype dtype) { return suffixes[ct_dtypes[dtype].arithmetic]; }

const char *ct_source_scalar(ct_dtype dtype) {
    size_t i = 0;
    while (types[i].dtype != ct_dtypes[dtype].arithmetic)
        i++;
    return types[i].scalar;
}

ct_dtype ct_source_function_dtype(ct_op op, ct_dtype dtype) {
    return op == CT_OP_NEXTAFTER ? dtype : ct_dtypes[dtype].arithmetic;
}

void ct_source_op_function(ct_op op, ct_dtype dtype, ct_text *text) {
    ct_text_printf(text, "%s_%s", ct_ops[op].name, suffixes[ct_source_function_dtype(op, dtype)]);
}

ct_dtype ct_source_cast_dtype(ct_dtype from, ct_dtype to) {
    bool may_round_twice =
        (to == CT_FLOAT16 || to == CT_BFLOAT16) && ct_dtype_size(from) >= 4 && from != CT_FLOAT32;
    return may_round_twice ? CT_FLOAT16 : ct_dtypes[to].arithmetic;
}

void ct_source_cast_function(ct_dtype from, ct_dtype to, ct_text *text) {
    ct_text_printf(text, "to_%s_%s", suffixes[ct_source_cast_dtype(from, to)],
                   ct_source_type(from));
}

static void append_constants(ct_text *text) {
#define FORM(name) ct_text_printf(text, "#define FORM_" #name " %d\n", CT_FORM_##name);
#define TRAVERSAL(name) \
    ct_text_printf(text, "#define TRAVERSAL_" #name " %d\n", CT_TRAVERSAL_##name);
#define WORD(name) ct_text_printf(text, "#define WORD_" #name " %d\n", CT_WORD_##name);
#define MODE(name, bit) ct_text_printf(text, "#define MODE_" #name " %d\n", bit);
    CT_FORMS(FORM)
    CT_TRAVERSALS(TRAVERSAL)
    CT_WORDS(WORD)
    WORD(COUNT)
    CT_MODES(MODE)
#undef FORM
#undef TRAVERSAL
#undef WORD
#undef MODE
}

static void append_parameters(const ct_source_needs *needs, ct_text *text) {
    ct_text_append(text, "#define BUFFER_PARAMETERS ");
    for (int slot = 0; slot < needs->buffers; slot++)
        ct_text_printf(text, "%sglobal %suchar *%sb%d", slot ? ", " : "",
                       needs->outputs >> slot & 1 ? "" : "const ",
                       needs->restricted ? "restrict " : "", slot);
    ct_text_printf(text, "\n#define BUFFER_COUNT %d\n#define LIST_BUFFERS(list) ", needs->buffers);
    for (int slot = 0; slot < needs->buffers; slot++)
        ct_text_printf(text, "list[%d] = (global uchar *)b%d; ", slot, slot);
    ct_text_printf(text, "\ntypedef struct { POSITION words[%d]; } word_block;\n",
                   needs->block_words);
}

void ct_source_arithmetic(unsigned dtypes, ct_text *text) {
    ct_text_append(text, ct_cl_math_lanes);
    ct_text_append(text, ct_cl_math_storage);
    unsigned wanted = 0;
    for (int dtype = 0; dtype < CT_DTYPE_COUNT; dtype++)
        if (dtypes >> dtype & 1)
            wanted |= 1U << ct_dtypes[dtype].arithmetic | 1U << ct_dtype_real(dtype);
    for (size_t i = 0; i < CT_COUNT(types); i++) {
        ct_dtype dtype = types[i].dtype, part = ct_dtype_real(dtype);
        if (!(wanted >> dtype & 1))
            continue;
        ct_text_printf(text, "#define KIND %d\n#define BITS %d\n%s", ct_dtypes[dtype].kind,
                       8 * ct_dtype_size(part), ct_cl_math_type);
        ct_text_append(text, types[i].arithmetic);
        if (dtype == part)
            ct_text_append(text, ct_cl_math_cast);
        ct_text_append(text, "#undef KIND\n#undef BITS\n");
    }
}

void ct_source_prelude(const ct_device_info *device, const ct_source_needs *needs, ct_text *text) {
    ct_text_printf(text,
                   "#define LANES %d\n#define GROUP %d\n#define WARP %d\n"
                   "#define WIDE %d\n#define POSITION %s\n",
                   ct_kernel_lanes(device), ct_kernel_group(device), ct_kernel_warp(device),
                   needs->wide, needs->wide ? "long" : "int");
    append_constants(text);
    append_parameters(needs, text);
    ct_source_arithmetic(needs->dtypes, text);
    if (needs->random)
        ct_text_append(text, ct_cl_math_random);
    ct_text_append(text, ct_cl_fusion_untyped);
    ct_text_append(text, ct_cl_fusion_cursor);
    ct_text_append(text, ct_cl_fusion_memory);
    ct_text_append(text, ct_cl_fusion_team);
}
