/* LANES neighbours in a row of the result, of the float type T. Elements travel as the integers
 * WORD, which indices are too.
 *
 * The includer supplies LANE_NUMBERS and two loads, which may give anything outside `inside`:
 * `load_strided` reads at `offset + lane * stride`, and `load_repeated` at
 * `offset + (start + lane) / stride`. */

/* PyTorch's choice among equals is the first, and among NaNs the last. */
INLINE T FN(pool)(int kind, pool_window down, pool_window across, const global WORD *words,
                  pool_planes x, long plane, int row, int column, VECTOR(WORD) * index) {
    int height = (int)x.height, width = (int)x.width;
    long start = x.offset + plane * x.height * x.width;
    T result = kind == POOL_SUM ? (S)0 : (S)-INFINITY;
    VECTOR(WORD) chosen = -1;
    for (int i = 0; i < down.size; i++) {
        int y = row * down.stride - down.padding + i * down.dilation;
        bool is_row = y >= 0 && y < height;
        int before = is_row ? y * width : 0;
        for (int j = 0; j < across.size; j++) {
            int first = column * across.stride - across.padding + j * across.dilation;
            VECTOR(WORD) places = first + LANE_NUMBERS * across.stride;
            VECTOR(WORD) inside = (places >= 0) & (places < (is_row ? width : 0));
            T tap = AS(S, load_strided(words, x, start + before + first, across.stride, inside));
            if (kind == POOL_SUM) {
                result += inside ? tap : (T)0;
                continue;
            }
            VECTOR(WORD) wins = (tap > result) | (tap != tap);
            wins = inside & (kind == POOL_ARGMAX ? wins | (chosen < 0) : wins);
            result = wins ? tap : result;
            chosen = wins ? before + places : chosen;
        }
    }
    *index = chosen;
    return result;
}

/* The sum of `shares` over the windows that hold a place, or of a maximum's that chose it. */
INLINE T FN(spread)(int kind, pool_window down, pool_window across, const global WORD *words,
                    const global WORD *indices, pool_plan plan, long plane, int row, int column) {
    pool_planes shares = plan.source, choices = plan.source;
    choices.offset = plan.indices_offset;
    int height = (int)shares.height, width = (int)shares.width;
    int high = (down.size - 1) * down.dilation + 1, wide = (across.size - 1) * across.dilation + 1;
    int y = row + down.padding, start = column + across.padding;
    VECTOR(WORD) places = start + LANE_NUMBERS, last = places / across.stride;
    VECTOR(WORD) own = row * (int)plan.result.width + column + LANE_NUMBERS;
    T sum = 0;
    for (int i = 0; i <= (high - 1) / down.stride; i++) {
        int window = y / down.stride - i;
        bool reaches = window >= 0 && window < height && y - window * down.stride < high;
        for (int j = 0; j <= (wide - 1) / across.stride; j++) {
            VECTOR(WORD) inside = (last >= j) & (last - j < (reaches ? width : 0));
            long at = (plane * shares.height + window) * shares.width - j;
            T share = AS(
                S, load_repeated(words, shares, shares.offset + at, start, across.stride, inside));
            if (kind == POOL_SUM)
                inside &= places - (last - j) * across.stride < wide;
            else
                inside &= own == load_repeated(indices, choices, choices.offset + at, start,
                                               across.stride, inside);
            sum += inside ? share : (T)0;
        }
    }
    return sum;
}
