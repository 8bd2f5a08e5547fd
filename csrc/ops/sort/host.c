/* Sorting on the host: a stable most-significant-digit radix sort of keys with their positions.
 * Each digit is cut from the range that the keys really span, so few passes are needed. */
#include "fusion/host/walk.h"
#include "ops/sort/order.h"

#include <stdlib.h>
#include <string.h>

enum { FEW = 16, MOST_DIGIT_BITS = 11 };

typedef struct {
    uint64_t key;
    int64_t position;
} item;

/* Quick if no item is far from its place. */
static void insertion_sort(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        item moved = items[i];
        int64_t j = i;
        for (; j && items[j - 1].key > moved.key; j--)
            items[j] = items[j - 1];
        items[j] = moved;
    }
}

/* Sort `items` but for runs of FEW. Each level takes at least 4 bits, which bounds the recursion.
 */
static void distribute(item *items, item *scratch, int64_t count) {
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (int64_t i = 0; i < count; i++) {
        lowest = items[i].key < lowest ? items[i].key : lowest;
        highest = items[i].key > highest ? items[i].key : highest;
    }
    if (lowest == highest)
        return;
    int bits = (int)ct_min(ct_log2_up(count), MOST_DIGIT_BITS);
    int shift = (int)ct_max(64 - __builtin_clzll(highest - lowest) - bits, 0);
    int digits = (int)((highest - lowest) >> shift) + 1;

    uint32_t ends[(1 << MOST_DIGIT_BITS) + 1];
    memset(ends, 0, (digits + 1) * sizeof *ends);
    for (int64_t i = 0; i < count; i++)
        ends[((items[i].key - lowest) >> shift) + 1]++;
    for (int digit = 1; digit < digits; digit++)
        ends[digit] += ends[digit - 1];
    for (int64_t i = 0; i < count; i++)
        scratch[ends[(items[i].key - lowest) >> shift]++] = items[i];
    memcpy(items, scratch, count * sizeof *items);
    for (uint32_t digit = 0, start = 0; shift && digit < (uint32_t)digits; start = ends[digit++])
        if (ends[digit] - start > FEW)
            distribute(items + start, scratch, ends[digit] - start);
}

static uint64_t load_word(const char *from, int size) {
    switch (size) {
    case 1: return *(const uint8_t *)from;
    case 2: return *(const uint16_t *)from;
    case 4: return *(const uint32_t *)from;
    default: return *(const uint64_t *)from;
    }
}

/* A complex row is sorted twice: by the second word of its keys, and then by the first. */
static void sort_row(const ct_sort *sort, Order order, const char *row, item *items) {
    int size = ct_dtype_size(sort->dtype), part = ct_dtype_size(ct_dtype_real(sort->dtype));
    for (int64_t i = 0; i < sort->length; i++)
        items[i].position = i;
    for (int word = size / part - 1; word >= 0; word--) {
        for (int64_t i = 0; i < sort->length; i++) {
            const char *element = row + items[i].position * size;
            uint64_t bits = load_word(element, part);
            items[i].key = size == part
                               ? real_key(bits, order)
                               : complex_key(bits, load_word(element + part, part), !word, order);
        }
        if (sort->length > FEW)
            distribute(items, items + sort->length, sort->length);
        insertion_sort(items, sort->length);
    }
}

ct_status ct_sort_run_on_host(const ct_sort *sort, ct_buffer *values, ct_buffer *indices) {
    int64_t length = sort->length, size = ct_dtype_size(sort->dtype);
    assert(length <= UINT32_MAX);
    item *items = malloc(2 * length * sizeof *items);
    if (!items)
        return CT_FAIL_HOST_MEMORY();
    Order order = ct_sort_order(sort);
    ct_walk source = {.size = (int)size, .limit = length};
    for (int64_t start = 0; start < sort->rows * length; start += length) {
        source.base = sort->input->data + (sort->offset + start) * size;
        sort_row(sort, order, source.base, items);
        int64_t *positions =
            indices ? (int64_t *)indices->data + start : (int64_t *)(items + length);
        for (int64_t i = 0; i < length; i++)
            positions[i] = items[i].position;
        if (values)
            ct_walk_gather(&source, positions, length, values->data + start * size);
    }
    free(items);
    return CT_OK;
}
