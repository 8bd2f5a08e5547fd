/* One step in the reduction of a column-major matrix to tridiagonal or bidiagonal form.
 *
 * A step makes a reflector from column j, from row `top` down, and multiplies the columns after j
 * by its v. That gives a w, with which the reflector takes v w^H from the matrix. This is put off
 * until the next pass over the matrix, so that a step reads and writes it only once. What it then
 * owes is v w^H of the last step on it, and w v^H of the last step on its adjoint. A Hermitian
 * matrix is its own adjoint, and has one side. Any other has two `sides`, which take turns. */
#define FLIGHT 4 /* more items then fit in a compute unit */
#include "linalg/reflector.cl"

/* The columns of `history` are the v and the w of this step and of the two before it. */
#define REMEMBERED 3
#define V_OF(step) &AT(history, 0, 2 * (((step) + REMEMBERED) % REMEMBERED))
#define W_OF(step) &AT(history, 0, 2 * (((step) + REMEMBERED) % REMEMBERED) + 1)

#define STEP_PARAMETERS STACK(a), STACK(history), STACK(divisors), int step, int sides

/* What a column owes: multiples of two vectors. */
typedef struct {
    global const number *v, *w;
    number of_v, of_w;
} debt;

INLINE debt debt_of(STACK(history), int step, int sides, int c) {
    global const number *own_w = W_OF(step - sides), *other_v = V_OF(step - 1);
    return (debt){V_OF(step - sides), W_OF(step - 1), conjugate(own_w[c]), conjugate(other_v[c])};
}

INLINE number settled(number x, debt d, int i) {
    return minus_product(minus_product(x, d.v[i], d.of_v), d.w[i], d.of_w);
}

/* One group makes the reflector, whose v also stays in the column. The step's row of `tridiagonal`
 * gets an element of the diagonal, and the one beside it. */
kernel void condense_column(STEP_PARAMETERS, STACK_OF(real, tridiagonal), global uint *failure) {
    local number sums[GROUP];
    int n = a.rows, j = step / sides, top = (step + 1) / sides;
    global number *column = &AT(a, 0, j), *v = V_OF(step);
    global number *last_v = V_OF(step - 1), *last_w = W_OF(step - 1);

    /* Acting on a Hermitian matrix from both sides counts the part of w along v twice. */
    int end = sides == 1 && j > 0 ? n : 0;
    number divisor = end ? AT(divisors, 0, j - 1) : from_real(1), dot = 0;
    FOR_SHARE(i, j, end)
        dot = plus_product(dot, conjugate(last_w[i]), last_v[i]);
    number excess = over(add_across(sums, dot, MEMBER, TEAM, 1), divisor) / 2;
    FOR_SHARE(i, j, end)
        last_w[i] = minus_product(last_w[i], excess, last_v[i]);
    barrier(CLK_GLOBAL_MEM_FENCE);

    debt owed = debt_of(PASS(history), step, sides, j);
    real diagonal = sides == 1 ? real_part(settled(column[j], owed, j)) : 0, rest = 0;
    number first = top < n ? settled(column[top], owed, top) : (number)0;
    FOR_SHARE(i, top + 1, n)
        rest += squared(column[i] = settled(column[i], owed, i));
    rest = real_part(add_across(sums, from_real(rest), MEMBER, TEAM, 1));

    reflector h = make_reflector(first, rest);
    FOR_SHARE(i, top + 1, n)
        v[i] = column[i] = times(column[i], h.scale);
    if (MEMBER == 0) {
        /* Whatever is not finite shows here, and is kept from the tridiagonal matrix. */
        bool is_finite = isfinite(diagonal + rough_magnitude(first) + rest);
        if (!is_finite)
            report(failure, a);
        AT(tridiagonal, step, 0) = is_finite ? diagonal : 0;
        AT(tridiagonal, step, 1) = is_finite ? h.head : 0;
        AT(divisors, 0, j) = h.divisor;
        if (top < n)
            v[top] = from_real(1);
    }
}

/* Runs of `width` items each settle one of the columns after j, and make its element of w. Passes
 * take the columns in alternate orders, so as to start with those that are still cached. */
kernel void condense_rest(STEP_PARAMETERS, int width) {
    local number sums[GROUP];
    int n = a.rows, j = step / sides, top = (step + 1) / sides;
    int place = MEMBER % width, turn = get_global_id(0) / width;
    int c = j % 2 ? n - 1 - turn : j + 1 + turn;
    bool has_work = turn < n - j - 1;
    global number *v = V_OF(step), *w = W_OF(step);

    number dot = 0;
    if (has_work) {
        global number *column = &AT(a, 0, c);
        debt owed = debt_of(PASS(history), step, sides, c);
        for (int first = top + place; first < n; first += FLIGHT * width) {
            number held[FLIGHT];
            FOR_FLIGHT(f) held[f] = first + f * width < n ? column[first + f * width] : (number)0;
            FOR_FLIGHT(f) {
                int i = min(first + f * width, n - 1);
                held[f] = settled(held[f], owed, i);
                number sum = plus_product(dot, conjugate(held[f]), v[i]);
                dot = first + f * width < n ? sum : dot;
            }
            FOR_FLIGHT(f) {
                if (first + f * width < n)
                    column[first + f * width] = held[f];
            }
        }
    }
    dot = add_across(sums, dot, place, width, 1);
    if (has_work && place == 0)
        w[c] = over(dot, AT(divisors, 0, j));
}
