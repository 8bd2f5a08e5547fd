/* The eigenvalues and eigenvectors of a real symmetric tridiagonal matrix, whose elements are
 * finite and not far above 1. Row i of the stack `t` holds the elements (i, i) and (i, i + 1). */
#include "linalg/search.cl"

enum { DIAGONAL, BESIDE };

/* ---- Eigenvalues alone, by Sturm's count ---- */

INLINE int count_up_to(STACK(t), real bound) {
    int count = 0;
    real coupling = 0;
    PARTLY_UNROLLED
    for (int i = 0; i < t.rows; i++) {
        real pivot = AT(t, i, DIAGONAL) - bound - coupling, beside = AT(t, i, BESIDE);
        pivot = fabs(pivot) < SMALLEST ? -SMALLEST : pivot;
        count += pivot < 0;
        coupling = beside / pivot * beside;
    }
    return count;
}

/* The row `values` gets as many of the highest eigenvalues as it has room for, ascending. */
kernel void bisect(STACK(t), STACK(values), int width) {
    local uchar verdicts[GROUP];
    long k = get_global_id(0) / width, below = t.rows - values.columns + k;
    search s = begin_search(-LARGEST, LARGEST, width);
    while (s.step)
        narrow(&s, k < values.columns && count_up_to(PASS(t), probe(s)) > below, verdicts);
    if (k < values.columns && MEMBER % width == 0)
        AT(values, 0, k) = fabs(answer(s)) < LEAST_SQUARE ? 0 : answer(s);
}

/* ---- Eigenvectors too, by Cuppen's divide and conquer ----
 *
 * The matrix is halved again and again. Tearing a block in two takes |e| from the diagonal on both
 * sides of the element e between the halves. In the halves' eigenvectors, the block is then a
 * diagonal of `poles`, plus |e| z z^T, where z holds the `weights`. A merge finds the eigenvectors
 * of that. The blocks of one level are merged together, each in a slot of the same size. */

typedef struct {
    int start, size;
    int slot, first_half; /* the room that it has, and that each of its halves has */
    int index, k;         /* which block of its level it is, and this item's place in its slot */
    real beside;          /* the element between its halves */
} block;

/* The block of the `item`-th place among the slots of `level`. One past the last has size 0. */
INLINE block locate(STACK(t), int level, int item) {
    block b = {0, t.rows, ((t.rows - 1) >> level) + 1};
    b.first_half = (b.slot + 1) / 2;
    b.index = item / b.slot;
    b.k = item % b.slot;
    for (int depth = 1; depth <= level; depth++) {
        int first = min((int)((t.rows - 1) >> depth) + 1, b.size);
        bool is_second = b.index >> (level - depth) & 1;
        b.start += is_second ? first : 0;
        b.size = is_second ? b.size - first : first;
    }
    b.size = b.index >> level ? 0 : b.size;
    b.beside = b.size > b.first_half ? AT(t, b.start + b.first_half - 1, BESIDE) : 0;
    return b;
}

/* The blocks of the last level, which have at most one element. */
kernel void tear(STACK(t), int level, STACK(values), STACK(vectors)) {
    block b = locate(PASS(t), level, get_global_id(0));
    if (b.index >= vectors.rows)
        return;
    AT(vectors, b.index, 0) = 1;
    if (b.size) {
        real before = b.start ? AT(t, b.start - 1, BESIDE) : 0, after = AT(t, b.start, BESIDE);
        AT(values, 0, b.start) = AT(t, b.start, DIAGONAL) - fabs(before) - fabs(after);
    }
}

/* A block has one of these for each pole, in ascending order. ENTRY_SIZE in tridiagonal.c is the
 * room for one. */
typedef struct {
    real pole, weight; /* the weight is 0 once the pole is known to be an eigenvalue */
    real cosine, sine; /* of the rotation that gave its weight to the next; 0 if it had none */
    real origin, offset; /* its eigenvalue is their sum; the origin is the nearest pole */
    real exact_weight;
    int source; /* where it was in the block */
} entry;

#define ENTRIES(b) ((global entry *)&AT(entries, 0, 0) + (b).start)

/* Merge the two halves' ascending `values`. The weights are the rows of the halves' `vectors` that
 * lie on either side of the tear. */
kernel void merge_poles(STACK(t), int level, STACK(entries), STACK(values), STACK(vectors)) {
    block b = locate(PASS(t), level, get_global_id(0));
    if (b.k >= b.size)
        return;
    global const real *poles = &AT(values, 0, b.start);
    bool is_second = b.k >= b.first_half;
    int own = is_second ? b.k - b.first_half : b.k, others = is_second ? 0 : b.first_half;
    int low = others, high = is_second ? b.first_half : b.size;
    while (low < high) {
        int middle = (low + high) / 2;
        bool is_before = is_second ? poles[middle] <= poles[b.k] : poles[middle] < poles[b.k];
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    long half_rows = vectors.rows >> (level + 1);
    long row = (2 * b.index + is_second) * half_rows + (is_second ? 0 : b.first_half - 1);
    real weight = is_second && b.beside < 0 ? -AT(vectors, row, own) : AT(vectors, row, own);
    ENTRIES(b)[own + low - others] = (entry){.pole = poles[b.k], .weight = weight, .source = b.k};
}

/* One item for each block removes the weights that do not matter, and of two poles that are close
 * gives all the weight to the second. What remains has distinct eigenvalues between its poles. */
kernel void deflate(STACK(t), int level, STACK(entries)) {
    block b = locate(PASS(t), level, get_global_id(0));
    if (b.k > 0 || b.size == 0)
        return;
    global entry *e = ENTRIES(b);
    real strength = fabs(b.beside);
    real size = fmax(fmax(fabs(e[0].pole), fabs(e[b.size - 1].pole)), strength);
    real tolerance = fmax(2 * EPSILON * size, SMALLEST / (EPSILON * EPSILON * EPSILON));

    int last = -1;
    real last_pole = 0, last_weight = 0;
    for (int k = 0; k < b.size; k++) {
        real pole = e[k].pole, weight = e[k].weight;
        if (strength * fabs(weight) <= tolerance) {
            e[k].weight = 0;
            continue;
        }
        real gap = pole - last_pole, square = weight * weight + last_weight * last_weight;
        if (last >= 0 && fabs(gap * weight * last_weight) <= tolerance * square) {
            real length = sqrt(square), sine = last_weight / length;
            e[last].cosine = weight / length;
            e[last].sine = sine;
            e[last].pole = last_pole + sine * sine * gap;
            e[last].weight = 0;
            e[k].pole = pole = fmax(pole - sine * sine * gap, last_pole);
            e[k].weight = weight = length;
        }
        e[k].cosine = 1;
        last = k;
        last_pole = pole;
        last_weight = weight;
    }
}

/* Kahan's sum, whose error does not grow with the number of terms. */
typedef struct {
    real sum, lost;
} compensated;

INLINE void accumulate(compensated *total, real term) {
    real corrected = term - total->lost, sum = total->sum + corrected;
    total->lost = (sum - total->sum) - corrected;
    total->sum = sum;
}

/* The function whose roots are the eigenvalues, at `origin + offset`. It rises between poles. */
ROUTINE real secular(global const entry *e, int count, real strength, real origin, real offset) {
    compensated total = {0, 0};
    for (int i = 0; i < count; i++) {
        real weight = e[i].weight, distance = (e[i].pole - origin) - offset;
        if (weight != 0)
            accumulate(&total, weight * weight / distance);
    }
    return 1 + strength * total.sum;
}

/* A run of `width` items finds the eigenvalue after a pole. It is measured from the nearer of the
 * poles around it, so that its distance to each pole is known to full precision. */
kernel void find_roots(STACK(t), int level, STACK(entries), int width) {
    local uchar verdicts[GROUP];
    block b = locate(PASS(t), level, get_global_id(0) / width);
    global entry *e = ENTRIES(b);
    int count = b.k < b.size && e[b.k].weight != 0 ? b.size : 0;
    real strength = fabs(b.beside), origin = b.k < b.size ? e[b.k].pole : 0;
    real way = 1, reach = count ? 4 * strength : 1;
    int next = b.k + 1;
    while (next < count && e[next].weight == 0)
        next++;
    if (next < count) {
        reach = (e[next].pole - origin) / 2;
        way = secular(e, count, strength, origin, reach) < 0 ? -1 : 1;
        origin = way < 0 ? e[next].pole : origin;
    }
    search s = begin_search(SMALLEST, reach, width);
    while (s.step)
        narrow(&s, way * secular(e, count, strength, origin, way * probe(s)) >= 0, verdicts);
    if (b.k < b.size && MEMBER % width == 0) {
        e[b.k].origin = origin;
        e[b.k].offset = count ? way * answer(s) : 0;
    }
}

/* The weights for which those roots are exact, after Gu and Eisenstat. Vectors that are made from
 * them are orthogonal however close the roots are. */
kernel void fit_weights(STACK(t), int level, STACK(entries)) {
    block b = locate(PASS(t), level, get_global_id(0));
    global entry *e = ENTRIES(b);
    if (b.k >= b.size || e[b.k].weight == 0)
        return;
    real pole = e[b.k].pole, square = 1;
    PARTLY_UNROLLED
    for (int i = 0; i < b.size; i++) {
        real to_root = (e[i].origin - pole) + e[i].offset;
        real to_pole = i == b.k ? fabs(b.beside) : e[i].pole - pole;
        square *= e[i].weight == 0 ? 1 : to_root / to_pole;
    }
    e[b.k].exact_weight = copysign(sqrt(square), e[b.k].weight);
}

/* Element i of the eigenvector of entry k, scaled so that none is far above 1. */
INLINE real component(global const entry *e, int i, int k, real origin, real offset) {
    if (offset == 0 || e[i].weight == 0)
        return i == k;
    return e[i].exact_weight * (offset / ((e[i].pole - origin) - offset));
}

/* An item puts one eigenvalue in its place among `values`, and its vector in that column of the
 * block's rows of `rotation`, which lacks the first columns if they are not wanted. */
kernel void form_vectors(STACK(t), int level, STACK(entries), STACK(values), STACK(rotation)) {
    block b = locate(PASS(t), level, get_global_id(0));
    if (b.index >> level)
        return;
    global const entry *e = ENTRIES(b);
    int count = b.k < b.size ? b.size : 0, rank = count ? 0 : b.k;
    real origin = count ? e[b.k].origin : 0, offset = count ? e[b.k].offset : 0;
    real value = origin + offset;
    compensated square = {0, 0};
    for (int i = 0; i < count; i++) {
        real other = e[i].origin + e[i].offset;
        rank += other < value || (other == value && i < b.k);
        accumulate(&square, squared(component(e, i, b.k, origin, offset)));
    }
    if (count)
        AT(values, 0, b.start + rank) = value;
    long top = 2L * b.first_half * b.index, column = rank - (b.slot - rotation.columns);
    if (column < 0)
        return;

    /* Undo the rotations, from the last to the first. Each finishes the row that is `open`. */
    int open = -1;
    real carried = 0, factor = count ? 1 / sqrt(square.sum) : 0;
    for (int i = count - 1; i >= 0; i--) {
        real x = component(e, i, b.k, origin, offset) * factor, c = e[i].cosine, s = e[i].sine;
        if (c == 0 && s == 0) {
            AT(rotation, top + e[i].source, column) = x;
            continue;
        }
        if (open >= 0)
            AT(rotation, top + open, column) = c * carried - s * x;
        carried = c * x + s * carried;
        open = e[i].source;
    }
    if (open >= 0)
        AT(rotation, top + open, column) = carried;
    for (int i = count; i < 2 * b.first_half; i++)
        AT(rotation, top + i, column) = 0;
}
