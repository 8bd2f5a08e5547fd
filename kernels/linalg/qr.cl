/* Householder QR: of matrices that fit in local memory, and of the panels of larger ones. */
#include "linalg/reflector.cl"

/* `q` has as many columns as are wanted, perhaps none. Each column of `a` is scaled on its own. */
kernel void qr_small(STACK(a), STACK(q), STACK(r), SLABS) {
    local number *free = OWN_SLAB;
    tile t = carve(&free, a.rows, a.columns), basis = carve(&free, a.rows, q.columns);
    tile units = carve(&free, 1, a.columns), divisors = carve(&free, 1, min(a.rows, a.columns));
    load(t, PASS(a), 0);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_SHARE(c, 0, t.columns) {
        real unit = unit_for(largest_in(part_of(t, 0, c, t.rows, 1)));
        scale_column(t, c, 1 / unit);
        IN(units, 0, c) = from_real(unit);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    triangularize(t, divisors);
    FOR_SHARE(c, 0, basis.columns)
        form_column(t, divisors, basis, c, 1);
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_SHARE(c, 0, t.columns) {
        for (int i = 0; i < t.rows; i++)
            IN(t, i, c) = i <= c ? IN(t, i, c) * real_part(IN(units, 0, c)) : (number)0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    store(basis, PASS(q), 0);
    store(part_of(t, 0, 0, r.rows, t.columns), PASS(r), 0);
}

/* Step j of the row-major panel `a`, by any number of groups, which share its rows.
 *
 * A reflector and its effect follow from the dot products of column j with each column, below row
 * j. Each group of the step before left its terms of those, and this step leaves the next. So the
 * end of a launch is the only barrier across groups that a step needs.
 *
 * Items read each other's elements, so the panel moves between `a` and the top of `scratch`, ending
 * in `a`. Under that are the two sets of terms. Step -1 only makes the copy and the first terms.
 * Runs of `width` neighbouring items share rows. */
kernel void qr_step(STACK(a), STACK(scratch), STACK(divisors), int j, int width) {
    local number sums[GROUP];
    int c = MEMBER % width, run = MEMBER / width, runs = TEAM / width, groups = get_num_groups(0);
    int row = max(j, 0), next = min(j + 1, (int)a.columns - 1), turn = (a.columns - j) % 2;
    bool is_in_a = j < 0 || turn == 0;
    global number *from = is_in_a ? &AT(a, 0, 0) : &AT(scratch, 0, 0);
    global number *to = is_in_a ? &AT(scratch, 0, 0) : &AT(a, 0, 0);
    long from_pitch = is_in_a ? a.row_stride : scratch.row_stride;
    long to_pitch = is_in_a ? scratch.row_stride : a.row_stride;
    /* A finished column is copied once more, so that both copies have it. */
    bool has_work = c >= j - 1 && c < a.columns;

    global const number *top_row = from + row * from_pitch;
    global const number *terms = &AT(scratch, a.rows + turn * groups, c);
    number first = top_row[row], next_top = top_row[next], top = has_work ? top_row[c] : (number)0;
    number dot = 0;
    for (int group = run; group < (has_work && j >= 0 ? groups : 0); group += FLIGHT * runs) {
        number held[FLIGHT];
        FOR_FLIGHT(f) held[f] = terms[min(group + f * runs, groups - 1) * (int)scratch.row_stride];
        FOR_FLIGHT(f) dot += group + f * runs < groups ? held[f] : (number)0;
    }
    dot = add_across(sums, dot, run, runs, width);
    reflector h = make_reflector(first, real_part(sums[row]));
    number scale = conjugate(h.scale), divisor = conjugate(h.divisor);
    number weight = over(plus_product(top, scale, dot), divisor);
    number next_weight = over(plus_product(next_top, scale, sums[next]), divisor);
    if (get_global_id(0) == 0)
        AT(divisors, 0, row) = h.divisor;

    number next_dot = 0;
    int end = has_work ? a.rows : 0, step = groups * runs * FLIGHT;
    for (int start = (get_group_id(0) * runs + run) * FLIGHT; start < end; start += step) {
        number own[FLIGHT], current[FLIGHT], following[FLIGHT];
        global number *line = from + start * from_pitch;
        FOR_FLIGHT(f) {
            own[f] = line[c], current[f] = line[row], following[f] = line[next];
            line += start + f + 1 < end ? from_pitch : 0;
        }
        line = to + start * to_pitch;
        FOR_FLIGHT(f) {
            int i = start + f;
            number x = own[f], y = following[f];
            if (j >= 0 && i >= j && c >= j) {
                number v = i == j ? from_real(1) : times(current[f], h.scale);
                x = c > j ? minus_product(x, v, weight) : i == j ? from_real(h.head) : v;
                y = minus_product(y, v, next_weight);
            }
            if (i < end)
                line[c] = x;
            next_dot = i < end && i > j + 1 ? plus_product(next_dot, conjugate(y), x) : next_dot;
            line += i + 1 < end ? to_pitch : 0;
        }
    }
    next_dot = add_across(sums, next_dot, run, runs, width);
    if (run == 0 && has_work)
        AT(scratch, a.rows + !turn * groups + get_group_id(0), c) = next_dot;
}
