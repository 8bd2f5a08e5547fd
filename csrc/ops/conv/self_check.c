/* Checking a route on a sample whose sums are exact in every dtype: one signal, padded by one, with
 * three taps. It fills several tiles and stages, the last of them in part. */
#include "ops/conv/route.h"

#include "runtime/transfer.h"

#include <stdlib.h>
#include <string.h>

enum { CHANNELS = 52, LENGTH = 200, TAPS = 3, MOST_FILTERS = 64 };
enum { X, W, Y, ARRAYS };

typedef struct {
    float values[ARRAYS][MOST_FILTERS * LENGTH];
    uint32_t bytes[2][MOST_FILTERS * LENGTH];
} sample_data;

static conv_geometry make_geometry(int filters, bool for_weights) {
    conv_divisor one = ct_conv_divisor(1);
    conv_geometry g = {.x = {.channel = LENGTH, .axes = {0, 0, 1}},
                       .w = {.outer = CHANNELS * TAPS, .channel = TAPS, .axes = {0, 0, 1}},
                       .y = {.channel = LENGTH, .axes = {0, 0, 1}},
                       .batch = 1,
                       .groups = 1,
                       .channels = CHANNELS,
                       .filters = filters,
                       .size = {1, 1, LENGTH},
                       .start = {0, 0, -1},
                       .stride = {1, 1, 1},
                       .dilation = {1, 1, 1},
                       .places = {one, one, ct_conv_divisor(LENGTH)},
                       .taps = {one, one, ct_conv_divisor(TAPS)},
                       .pieces = 1,
                       .piece_stride = filters * (for_weights ? CHANNELS * TAPS : LENGTH)};
    ct_conv_count(&g);
    return g;
}

/* Elements are -1, 0 and 1, but in float32 those of x have more bits than a bfloat16. */
static void make_values(const ct_conv *sample, float (*values)[MOST_FILTERS * LENGTH]) {
    uint32_t state = 1;
    for (int array = 0; array < ARRAYS; array++) {
        float unit = array == X
        &&sample->dtype == CT_FLOAT32 ? 1 + 0x1p-10F : 1;
        for (int i = 0; i < MOST_FILTERS * LENGTH; i++) {
            state = state * 1664525 + 1013904223;
            values[array][i] = (float)((int)(state >> 16) % 3 - 1) * unit;
        }
    }
    memset(values[sample->for_weights ? W : Y], 0, sizeof *values);
    for (int i = 0; i < sample->geometry.filters * CHANNELS * TAPS; i++) {
        int filter = i / (CHANNELS * TAPS), channel = i / TAPS % CHANNELS, shift = i % TAPS - 1;
        for (int place = shift < 0; place < LENGTH - (shift > 0); place++) {
            float x = values[X][channel * LENGTH + place + shift];
            if (sample->for_weights)
                values[W][i] += x * values[Y][filter * LENGTH + place];
            else
                values[Y][filter * LENGTH + place] += x * values[W][i];
        }
    }
}

/* Whole numbers up to 256 fit both kinds of 16-bit float, so dropping bits converts them. */
static void encode(const float *values, ct_dtype dtype, void *out) {
    memcpy(out, values, sizeof(float[MOST_FILTERS * LENGTH]));
    for (int i = 0; dtype != CT_FLOAT32 && i < MOST_FILTERS * LENGTH; i++) {
        uint32_t bits, magnitude;
        memcpy(&bits, &values[i], sizeof bits);
        magnitude = bits & INT32_MAX;
        uint16_t half = (bits >> 16 & 0x8000) | (magnitude ? (magnitude >> 13) - (112 << 10) : 0);
        uint16_t encoded = dtype == CT_FLOAT16 ? half : bits >> 16;
        memcpy((char *)out + i * sizeof encoded, &encoded, sizeof encoded);
    }
}

static ct_status upload(const ct_conv *sample, sample_data *data, int array, ct_buffer **out) {
    int64_t bytes = (int64_t)MOST_FILTERS * LENGTH * ct_dtype_size(sample->dtype);
    encode(data->values[array], sample->dtype, data->bytes[0]);
    CT_TRY(ct_buffer_allocate(sample->device, bytes, out));
    return ct_buffer_upload(*out, 0, data->bytes[0], bytes);
}

static ct_status compare(ct_conv *sample, const ct_conv_route *route, sample_data *data,
                         bool *exact) {
    int64_t bytes = (int64_t)sample->geometry.piece_stride * ct_dtype_size(sample->dtype);
    make_values(sample, data->values);
    CT_TRY(upload(sample, data, X, &sample->x));
    CT_TRY(upload(sample, data, sample->for_weights ? Y : W, &sample->dense));
    /* The result starts as noise: a recycled buffer might hold the right answer already. */
    CT_TRY(upload(sample, data, X, &sample->out));
    CT_TRY(route->run(*sample));
    CT_TRY(ct_buffer_download(sample->out, 0, data->bytes[0], bytes));
    encode(data->values[sample->for_weights ? W : Y], sample->dtype, data->bytes[1]);
    *exact = memcmp(data->bytes[0], data->bytes[1], bytes) == 0;
    return CT_OK;
}

ct_status ct_conv_self_check(const ct_conv *conv, const ct_conv_route *route, bool *exact) {
    int filters = (int)ct_min(conv->geometry.filters, MOST_FILTERS);
    ct_conv sample = {.device = conv->device,
                      .dtype = conv->dtype,
                      .for_weights = conv->for_weights,
                      .geometry = make_geometry(filters, conv->for_weights),
                      .run = 1,
                      .row = 1,
                      .label = "conv: self-check"};
    sample_data *data = malloc(sizeof *data);
    if (!data)
        return CT_FAIL_HOST_MEMORY();
    ct_status status = compare(&sample, route, data, exact);
    ct_buffer_release(sample.x);
    ct_buffer_release(sample.dense);
    ct_buffer_release(sample.out);
    free(data);
    return status;
}
