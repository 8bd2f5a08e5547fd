/* Checking a route against plain sums on the host, on one causal head of several tiles each way.
 * The sample's mask hides nothing and its dropout drops nothing: they only select the kernels. */
#include "ops/attention/route.h"

#include "runtime/transfer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LINES = 232 };

#define SCALE 0.25

/* One head each, of LINES by `width`. */
typedef struct {
    int width;
    double *arrays[CT_ATTENTION_BUFFERS];
} heads;

static const ct_attention_buffer operands[] = {CT_ATTENTION_Q, CT_ATTENTION_K, CT_ATTENTION_V,
                                               CT_ATTENTION_D_OUT};
static const ct_attention_buffer results[] = {CT_ATTENTION_OUT, CT_ATTENTION_DQ, CT_ATTENTION_DK,
                                              CT_ATTENTION_DV};

static int count_fraction_bits(ct_dtype dtype) {
    return __builtin_ctzll(ct_dtype_infinity_bits(dtype));
}

static uint32_t exponent_of_one(ct_dtype dtype) {
    return (uint32_t)(ct_dtype_infinity_bits(dtype) >> count_fraction_bits(dtype)) / 2;
}

/* The value of a float of 16 or 32 bits. Infinity and NaN come out huge. */
static double decode(uint32_t bits, ct_dtype dtype) {
    int fraction_bits = count_fraction_bits(dtype);
    uint32_t sign = 1U << (8 * ct_dtype_size(dtype) - 1), unit = 1U << fraction_bits;
    int exponent = (int)((bits & (sign - 1)) >> fraction_bits);
    double size = ldexp(bits % unit + (exponent ? unit : bits % unit),
                        exponent - (int)exponent_of_one(dtype) - fraction_bits);
    return bits & sign ? -size : size;
}

/* Numbers of either sign from 1/4 up to 1, in `values` and in a new buffer. */
static ct_status draw(const ct_attention *sample, uint64_t seed, double *values, void *scratch,
                      ct_buffer **out) {
    int64_t count = (int64_t)LINES * sample->plan.key_width, size = ct_dtype_size(sample->dtype);
    int fraction_bits = count_fraction_bits(sample->dtype);
    for (int64_t i = 0; i < count; i++) {
        uint64_t noise = ct_hash(&i, sizeof i, seed);
        uint32_t bits = ((exponent_of_one(sample->dtype) - 2) << fraction_bits) +
                        (uint32_t)noise % (2U << fraction_bits) +
                        ((uint32_t)(noise >> 63) << (8 * size - 1));
        values[i] = decode(bits, sample->dtype);
        memcpy((char *)scratch + i * size, &bits, (size_t)size);
    }
    CT_TRY(ct_buffer_allocate(sample->device, count * size, out));
    return ct_buffer_upload(*out, 0, scratch, count * size);
}

static double *line_of(const heads *h, ct_attention_buffer array, int line) {
    return h->arrays[array] + (ptrdiff_t)line * h->width;
}

static double dot(const heads *h, const double *x, const double *y) {
    double sum = 0;
    for (int i = 0; i < h->width; i++)
        sum += x[i] * y[i];
    return sum;
}

static void add_scaled(const heads *h, double *sums, double factor, const double *x) {
    for (int i = 0; i < h->width; i++)
        sums[i] += factor * x[i];
}

/* Add one query's part to the result and to the gradients. */
static void attend(const heads *h, int query, double scale) {
    const double *q = line_of(h, CT_ATTENTION_Q, query);
    const double *d_out = line_of(h, CT_ATTENTION_D_OUT, query);
    double *out = line_of(h, CT_ATTENTION_OUT, query), weights[LINES], total = 0;
    for (int key = 0; key <= query; key++)
        total += weights[key] = exp(scale * dot(h, q, line_of(h, CT_ATTENTION_K, key)));
    for (int key = 0; key <= query; key++)
        add_scaled(h, out, weights[key] /= total, line_of(h, CT_ATTENTION_V, key));
    double delta = dot(h, out, d_out);
    for (int key = 0; key <= query; key++) {
        double slope =
            scale * weights[key] * (dot(h, d_out, line_of(h, CT_ATTENTION_V, key)) - delta);
        add_scaled(h, line_of(h, CT_ATTENTION_DQ, query), slope, line_of(h, CT_ATTENTION_K, key));
        add_scaled(h, line_of(h, CT_ATTENTION_DK, key), slope, q);
        add_scaled(h, line_of(h, CT_ATTENTION_DV, key), weights[key], d_out);
    }
}

/* Clear `*agrees` unless every element is within a few roundings of the largest. */
static ct_status compare(ct_buffer *buffer, ct_dtype dtype, const double *expected, void *scratch,
                         bool *agrees) {
    CT_TRY(ct_buffer_download(buffer, 0, scratch, buffer->size));
    int64_t size = ct_dtype_size(dtype);
    double largest = 0, error = 0;
    for (int64_t i = 0; i < buffer->size / size; i++) {
        uint32_t bits = 0;
        memcpy(&bits, (char *)scratch + i * size, (size_t)size);
        largest = fmax(largest, fabs(expected[i]));
        error = fmax(error, fabs(decode(bits, dtype) - expected[i]));
    }
    *agrees &= error <= ldexp(largest, (size == 2 ? 2 : 5) - count_fraction_bits(dtype));
    return CT_OK;
}

/* A new buffer in which every byte is `byte`. */
static ct_status make_filled(ct_device *device, int64_t size, int byte, void *scratch,
                             ct_buffer **out) {
    CT_TRY(ct_buffer_allocate(device, size, out));
    return ct_buffer_upload(*out, 0, memset(scratch, byte, (size_t)size), size);
}

/* The results start as NaN: a recycled buffer might hold the right answer already. */
static ct_status check(ct_attention *sample, const ct_attention *model, ct_attention_runner *route,
                       const heads *h, void *scratch, bool *agrees) {
    ct_device *device = sample->device;
    ct_buffer **buffers = sample->buffers;
    for (size_t i = 0; i < CT_COUNT(operands); i++) {
        CT_TRY(draw(sample, i, h->arrays[operands[i]], scratch, &buffers[operands[i]]));
        CT_TRY(make_filled(device, buffers[0]->size, 0xff, scratch, &buffers[results[i]]));
    }
    CT_TRY(
        make_filled(device, 8 * (int64_t)LINES, 0xff, scratch, &buffers[CT_ATTENTION_STATISTICS]));
    CT_TRY(make_filled(device, 4 * (int64_t)LINES, 0, scratch, &buffers[CT_ATTENTION_SEEDS]));
    CT_TRY(make_filled(device, 4, model->plan.mask_kind == MASK_BOOL, scratch,
                       &buffers[CT_ATTENTION_MASK]));
    CT_TRY(route(*sample));
    sample->is_backward = model->is_backward;
    CT_TRY(sample->is_backward ? route(*sample) : CT_OK);

    double scale = decode((uint32_t)sample->plan.scale, CT_FLOAT32);
    for (int query = 0; query < LINES; query++)
        attend(h, query, scale);
    *agrees = true;
    for (size_t i = 0; i < (sample->is_backward ? CT_COUNT(results) : 1); i++)
        CT_TRY(compare(buffers[results[i]], sample->dtype, h->arrays[results[i]], scratch, agrees));
    return CT_OK;
}

ct_status ct_attention_self_check(const ct_attention *attention, ct_attention_runner *route,
                                  bool *agrees) {
    heads h = {.width = (int)ct_attention_widest(attention)};
    size_t count = (size_t)LINES * (size_t)h.width;
    double *memory = calloc((CT_ATTENTION_BUFFERS + 1) * count, sizeof *memory);
    if (!memory)
        return CT_FAIL_HOST_MEMORY();
    for (size_t i = 0; i < CT_ATTENTION_BUFFERS; i++)
        h.arrays[i] = memory + (1 + i) * count;

    const attention_view dense = {.line = h.width, .depth = 1};
    ct_attention sample = {attention->device, attention->dtype, .label = "attention: self-check"};
    attention_plan *p = &sample.plan;
    *p = (attention_plan){
        .batches = 1,
        .heads = 1,
        .queries = LINES,
        .keys = LINES,
        .key_width = h.width,
        .value_width = h.width,
        .sharing = 1,
        .is_causal = true,
        .mask_kind = attention->plan.mask_kind,
        .drops = attention->plan.drops,
        .scale = ct_attention_bits(attention, (int32_t)attention->plan.scale > 0 ? SCALE : -SCALE),
        .boost = ct_attention_bits(attention, 1),
    };
    p->q = p->k = p->v = p->out = p->d_out = p->dq = p->dk = p->dv = dense;
    ct_status status = check(&sample, attention, route, &h, memory, agrees);
    for (int i = 0; i < CT_ATTENTION_BUFFERS; i++)
        ct_buffer_release(sample.buffers[i]);
    free(memory);
    return status;
}
