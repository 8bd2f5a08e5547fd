/* The sizes of a convolution, as the host hands them to kernels. This is C as well.
 *
 * Within each group of channels, and with zeros wherever x has no element,
 *
 *     y[image, filter, place] = sum of w[filter, channel, tap] *
 *                                      x[image, channel, start + place * stride + tap * dilation]
 *
 * So y is the product of w with a matrix of windows that is never stored. That has a column for
 * each *pixel*, which is a place in an image, and its *depth* runs over channels and taps. The
 * gradient of w is the product of y with the same matrix, summed over pixels.
 *
 * There are always three spatial axes, of which the first may have length 1. */
#ifdef __OPENCL_C_VERSION__
#define INT64 long
#else
#define INT64 int64_t
#endif

/* A length, and what divides by it: see `divide` in common.cl. */
typedef struct {
    int length;
    unsigned multiplier, shift;
} conv_divisor;

/* Strides. `outer` is that of images, or in w of filters. In y, `channel` is that of filters. */
typedef struct {
    INT64 offset;
    int group, outer, channel, axes[3];
} conv_view;

typedef struct {
    conv_view x, w, y;
    int batch, groups, channels, filters; /* the last two in each group */
    int size[3];                          /* of x */
    int start[3], stride[3], dilation[3];
    conv_divisor places[3], taps[3];
    int pixels, depth;
    /* A sum is cut into pieces of `span` terms, whose results lie `piece_stride` apart. */
    int pieces, span, piece_stride;
    int tasks;
} conv_geometry;

/* An array to be copied as [group][outer][position][channel]. A line is all but the last. */
typedef struct {
    conv_view from;
    conv_divisor outers, lengths[3], chunks;
    int channels, lines, unused;
} conv_copy;
