/* LU and QR of a column-major panel whose height fits in a group's registers.
 *
 * A launch advances the panel by a strip of WIDTH columns, and has a group for each column. Every
 * group factors the strip for itself, with its own column beside it, and stores only that. The
 * repeated work falls on compute units that would be idle, and no group waits for another.
 *
 * As columns are overwritten meanwhile, the strip is read from a copy. `copies` has room for two,
 * and the owners of the next strip's columns fill the other. An item holds HEIGHT rows. Each step
 * moves the strip one column to the left, so that no register is indexed by a variable. */
#include "linalg/reflector.cl"
#include "linalg/pivot.cl"

#define STRIP_PARAMETERS STACK(a), STACK(copies), int first
#define OWN WIDTH /* the place of the group's own column, after the strip's */
#define FOR_HELD(r) UNROLLED for (int r = 0; r < HEIGHT; r++)
#define FOR_COLUMNS(k, first, end) UNROLLED for (int k = (first); k < (end); k++)

/* Rows and columns are counted from `first`. Those that `a` lacks are zeros. */
INLINE void load_strip(number x[HEIGHT][WIDTH + 1], STRIP_PARAMETERS, int column) {
    int rows = (int)a.rows - first - MEMBER, columns = (int)a.columns - first;
    FOR_COLUMNS(k, 0, WIDTH + 1) {
        global const number *from = k == OWN ? &AT(a, first + MEMBER, first + column)
                                             : &AT(copies, first + MEMBER, first % (2 * WIDTH) + k);
        int count = k == OWN || k < columns ? rows : 0;
        FOR_HELD(r) x[r][k] = r * GROUP < count ? from[r * GROUP] : (number)0;
    }
}

INLINE void store_own(number x, STRIP_PARAMETERS, int row, int column) {
    AT(a, first + row, first + column) = x;
    if (column >= WIDTH && column < 2 * WIDTH)
        AT(copies, first + row, (first + column) % (2 * WIDTH)) = x;
}

/* Rows stay in their registers, and exchange their `places`. The columns before the strip have
 * groups too, for those exchanges. The panel's first row is row `top` of its matrix. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
lu_strip(STRIP_PARAMETERS, STACK_OF(int, pivots), int top, global uint *failure) {
    local candidate votes[WIDTH];
    local number pivot_row[WIDTH + 1];
    int column = (int)get_group_id(0) - first, steps = min((int)a.columns - first, WIDTH), j = 0;
    number x[HEIGHT][WIDTH + 1];
    int places[HEIGHT];
    load_strip(x, PASS(a), PASS(copies), first, column);
    FOR_HELD(r) places[r] = MEMBER + r * GROUP < a.rows - first ? MEMBER + r * GROUP : -1;
    FOR_SHARE(step, 0, WIDTH)
        votes[step] = NO_VOTE;
    barrier(CLK_LOCAL_MEM_FENCE);

    do {
        candidate best = NO_VOTE;
        FOR_HELD(r) best.merit = max(best.merit, places[r] >= j ? merit(x[r][0]) : 0);
        FOR_HELD(r) {
            bool is_best = places[r] >= j && merit(x[r][0]) == best.merit;
            best.row = min(best.row, is_best ? places[r] : INT_MAX);
        }
        best = elect(votes + j, best);
        FOR_HELD(r) {
            if (places[r] == best.row)
                FOR_COLUMNS(k, 0, WIDTH + 1) pivot_row[k] = x[r][k];
            places[r] = places[r] == best.row ? j : places[r] == j ? best.row : places[r];
        }
        if (column == 0 && MEMBER == 0) {
            AT(pivots, 0, top + first + j) = top + first + best.row;
            if (best.merit == 0)
                report(failure, a);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        reciprocal inverse = invert(best.merit ? pivot_row[0] : from_real(1));
        FOR_HELD(r) {
            number factor = divided(x[r][0], inverse);
            FOR_COLUMNS(k, 1, WIDTH) x[r][k - 1] = minus_product(x[r][k], factor, pivot_row[k]);
            if (places[r] > j && column >= j)
                x[r][OWN] = column == j ? factor : minus_product(x[r][OWN], factor, pivot_row[OWN]);
        }
    } while (++j < steps);

    FOR_HELD(r) {
        if (places[r] >= 0)
            store_own(x[r][OWN], PASS(a), PASS(copies), first, places[r], column);
    }
}

/* Each dot product's terms, one from every item, are first added in this many parts. */
#define PARTS (GROUP < 8 ? GROUP : 8)

ROUTINE number add_part(local const number *terms) {
    number sums[4] = {0, 0, 0, 0};
    UNROLLED
    for (int i = 0; i < GROUP / PARTS; i++)
        sums[i % 4] += terms[i * PARTS];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

ROUTINE number add_parts(local const number *parts) {
    number sum = parts[0];
    UNROLLED
    for (int part = 1; part < PARTS; part++)
        sum += parts[part];
    return sum;
}

/* A reflector and its effect follow from the dot products of column j with each column, below row
 * j. WIDTH is at most GROUP, so the rows down to j are all among the items' first. */
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
qr_strip(STRIP_PARAMETERS, STACK(divisors)) {
    local number terms[WIDTH + 1][GROUP + PARTS], top_row[WIDTH + 1], weights[WIDTH + 1];
    local reflector made;
    int column = get_group_id(0), steps = min((int)a.columns - first, WIDTH), j = 0;
    number x[HEIGHT][WIDTH + 1];
    load_strip(x, PASS(a), PASS(copies), first, column);

    do {
        FOR_COLUMNS(k, 0, WIDTH + 1) {
            number dot = MEMBER > j ? times(conjugate(x[0][0]), x[0][k]) : (number)0;
            UNROLLED
            for (int r = 1; r < HEIGHT; r++)
                dot = plus_product(dot, conjugate(x[r][0]), x[r][k]);
            terms[k][MEMBER] = dot;
        }
        if (MEMBER == j)
            FOR_COLUMNS(k, 0, WIDTH + 1) top_row[k] = x[0][k];
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(index, 0, (WIDTH + 1) * PARTS) {
            local number *part = &terms[index / PARTS][index % PARTS];
            part[GROUP] = add_part(part);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_SHARE(k, 0, WIDTH + 1) {
            reflector h = make_reflector(top_row[0], real_part(add_parts(terms[0] + GROUP)));
            number dot = plus_product(top_row[k], conjugate(h.scale), add_parts(terms[k] + GROUP));
            weights[k] = over(dot, conjugate(h.divisor));
            if (k == 0)
                made = h;
            if (k == 0 && column == 0)
                AT(divisors, 0, first + j) = h.divisor;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        FOR_HELD(r) {
            bool is_top = r == 0 && MEMBER == j;
            number v = is_top ? from_real(1) : times(x[r][0], made.scale);
            FOR_COLUMNS(k, 1, WIDTH) x[r][k - 1] = minus_product(x[r][k], v, weights[k]);
            number finished = is_top ? from_real(made.head) : v;
            if ((r > 0 || MEMBER >= j) && column >= j)
                x[r][OWN] = column == j ? finished : minus_product(x[r][OWN], v, weights[OWN]);
        }
    } while (++j < steps);

    FOR_HELD(r) {
        if (MEMBER + r * GROUP < a.rows - first)
            store_own(x[r][OWN], PASS(a), PASS(copies), first, MEMBER + r * GROUP, column);
    }
}
