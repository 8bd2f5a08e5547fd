/* Copies between stacks, and the measurements by which they scale. */
#include "linalg/stack.cl"

/* An item moves FLIGHT rows of a column, which in a transposed source are neighbours. If `power` is
 * 1 or -1, it multiplies or divides each element by the unit for the same element of `sizes`. */
kernel void copy(STACK(to), STACK(from), STACK(sizes), int power) {
    long strip = get_global_id(0) / to.columns, j = get_global_id(0) - strip * to.columns;
    long first = strip * FLIGHT;
    number held[FLIGHT];
    FOR_FLIGHT(f) held[f] = fetch(PASS(from), first + f, j, first + f < to.rows);
    FOR_FLIGHT(f) {
        long i = first + f;
        if (i < to.rows) {
            real unit = power ? unit_for(real_part(AT(sizes, i, j))) : 1;
            AT(to, i, j) = interpret(from, i, j, held[f]) * (power < 0 ? 1 / unit : unit);
        }
    }
}

/* Shrink `from` to the fewer rows of `to`, keeping the largest size in each column. */
kernel void measure(STACK(to), STACK(from)) {
    long first = get_global_id(0) / to.columns, j = get_global_id(0) - first * to.columns;
    if (first >= to.rows)
        return;
    real largest = 0;
    for (long i = first; i < from.rows; i += FLIGHT * to.rows) {
        number held[FLIGHT];
        FOR_FLIGHT(f) held[f] = AT(from, min(i + f * to.rows, from.rows - 1), j);
        FOR_FLIGHT(f) largest = fmax(largest, larger_part(held[f]));
    }
    AT(to, first, j) = from_real(largest);
}
