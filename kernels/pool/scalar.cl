/* What window.cl needs, on one lane. The host shares this file. */

#define LANE_NUMBERS 0
#define load_strided(words, planes, offset, stride, inside) ((inside) ? (words)[offset] : 0)
#define load_repeated(words, planes, offset, start, stride, inside) \
    ((inside) ? (words)[(offset) + (start) / (stride)] : 0)
