/* Matrices that are small enough for local memory. A group may have several teams, which keep in
 * step as they share its barriers. A team past the last matrix works on zeros, and stores nothing.
 */
#include "linalg/stack.cl"

typedef struct {
    local number *first;
    int rows, columns, pitch;
} tile;

#define IN(t, i, j) (t).first[(i) * (t).pitch + (j)]

/* The parameters that give each team a slab of local memory, and the start of this team's. */
#define SLABS local number *slabs, int slab_size
#define OWN_SLAB (slabs + get_local_id(1) * slab_size)

/* Take a tile from the start of `*free`. An odd pitch spreads a column over the banks. */
INLINE tile carve(local number **free, int rows, int columns) {
    tile t = {*free, rows, columns, columns | 1};
    *free += rows * t.pitch;
    return t;
}

INLINE tile part_of(tile t, int row, int column, int rows, int columns) {
    return (tile){&IN(t, row, column), rows, columns, t.pitch};
}

/* An item's way through its share of a tile, in the order that a stack has in memory. */
typedef struct {
    int i, j;
    int down, across; /* from one of its elements to the next, unless that passes a line's end */
    bool by_rows;
} walk;

INLINE walk begin_walk(tile t, const stack a) {
    bool by_rows = abs(a.column_stride) <= abs(a.row_stride);
    int length = max(by_rows ? t.columns : t.rows, 1);
    int line = MEMBER / length, along = MEMBER % length;
    int lines = TEAM / length, rest = TEAM % length;
    return by_rows ? (walk){line, along, lines, rest, true}
                   : (walk){along, line, rest, lines, false};
}

INLINE bool is_inside(walk w, tile t) { return w.i < t.rows && w.j < t.columns; }

INLINE void advance(walk *w, tile t) {
    int i = w->i + w->down, j = w->j + w->across;
    bool wraps = w->by_rows ? j >= t.columns : i >= t.rows;
    w->i = i + (!wraps ? 0 : w->by_rows ? 1 : -t.rows);
    w->j = j + (!wraps ? 0 : w->by_rows ? -t.columns : 1);
}

/* Fill `t` from the columns of `a` that start at `column`. A barrier must follow. */
INLINE void load(tile t, STACK(a), int column) {
    for (walk w = begin_walk(t, a); is_inside(w, t);) {
        int i[FLIGHT], j[FLIGHT];
        number held[FLIGHT];
        FOR_FLIGHT(f) {
            i[f] = w.i, j[f] = w.j;
            held[f] = fetch(PASS(a), w.i, column + w.j, is_inside(w, t) && MATRIX < a.count);
            advance(&w, t);
        }
        FOR_FLIGHT(f) {
            if (i[f] < t.rows && j[f] < t.columns)
                IN(t, i[f], j[f]) = interpret(a, i[f], column + j[f], held[f]);
        }
    }
}

/* The reverse of `load`. A barrier must come first. */
INLINE void store(tile t, STACK(a), int column) {
    for (walk w = begin_walk(t, a); is_inside(w, t) && MATRIX < a.count; advance(&w, t))
        AT(a, w.i, column + w.j) = IN(t, w.i, w.j);
}

/* A triangle is worked through in bands of this many columns. One item's steps within a band wait
 * for each other, but what the band takes from the rest is work for the whole team. */
#define BAND 8

/* The largest of the parts of the elements, or infinity if one is a NaN. */
ROUTINE real largest_in(tile t) {
    real largest = 0;
    for (int i = 0; i < t.rows; i++)
        for (int j = 0; j < t.columns; j++)
            largest = fmax(largest, larger_part(IN(t, i, j)));
    return largest;
}

ROUTINE void scale_column(tile t, int c, real factor) {
    for (int i = 0; i < t.rows; i++)
        IN(t, i, c) *= factor;
}
