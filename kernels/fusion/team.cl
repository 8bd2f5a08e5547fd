/* Who does what in a kernel that reduces.
 *
 * There are WORD_ROWS independent results, each over WORD_LENGTH elements. If ALONG, a vector's
 * lanes run along those elements; otherwise across the results. A team of work-items shares a
 * result, each member taking every team-th step. The second dimension of the launch, if any, cuts
 * the elements into chunks that give one partial result each. */

/* Follows a value whose lanes are equal, so that a GPU computes only one of them. */
#if LANES == 4
#define ALL_ALIKE .xxxx
#else
#define ALL_ALIKE
#endif

typedef struct {
    POSITION row;        /* the result, or the first lane's */
    POSITION start, end; /* the chunk */
    int member, team;
    int pitch; /* between the local ids of neighbouring members */
} share;

INLINE share share_at(FRAME, POSITION unit) {
    int shift = TEAM_SHIFT, id = GROUP > 1 ? get_local_id(0) : 0;
    int team = 1 << shift, width = GROUP >> shift;
    POSITION start = get_group_id(1) * words[WORD_CHUNK];
    POSITION end = min(words[WORD_LENGTH], start + words[WORD_CHUNK]);
    if (ALONG)
        return (share){unit * width + (id >> shift), start, end, id & (team - 1), team, 1};
    POSITION row = unit * width * LANES * TILE + (id & (width - 1)) * (STRIPED ? 1 : LANES);
    return (share){row, start, end, (id << shift) / GROUP, team, width};
}

INLINE POSITION step_count(FRAME, share s) {
    int shift = TEAM_SHIFT + (!ALONG ? 0 : LANES == 4 ? 2 : 4);
    return (s.end - s.start + (1 << shift) - 1) >> shift;
}

/* A CPU goes across TILE vectors at each step, so that it reads memory in long runs. */
INLINE int tile_count(FRAME, share s) {
    return TILE == 1 ? 1 : min((POSITION)TILE, (words[WORD_ROWS] - s.row + LANES - 1) / LANES);
}

/* How many of a CPU's first steps are unmasked. */
INLINE POSITION unmasked_step_count(FRAME, share s) {
    if (!IN_ONE_LINE)
        return 0;
    if (ALONG)
        return (s.end - s.start) / LANES;
    return s.row + tile_count(PASS, s) * LANES <= words[WORD_ROWS] ? s.end - s.start : 0;
}

INLINE cursor element_cursor(FRAME, share s, int t, POSITION step, bool unmasked) {
    if (ALONG) {
        bool real = GROUP == 1 || s.row < words[WORD_ROWS];
        POSITION first = s.start + step * s.team * LANES + s.member * (STRIPED ? 1 : LANES);
        return (cursor){real ? s.row : 0, first, STRIPED ? s.team : 1, real ? s.end : 0, 0, unmasked};
    }
    POSITION index = s.start + step * s.team + s.member;
    bool real = unmasked || index < s.end;
    return (cursor){real ? index : 0, s.row + t * LANES, STRIPED ? s.pitch : 1,
                    real ? words[WORD_ROWS] : 0, 0, unmasked};
}

/* For loading what is the same for all of a result's elements. */
INLINE cursor row_cursor(FRAME, share s, int t) {
    if (ALONG)
        return (cursor){s.row < words[WORD_ROWS] ? s.row : 0, 0, 1, s.row < words[WORD_ROWS], 0};
    return (cursor){0, s.row + t * LANES, STRIPED ? s.pitch : 1, words[WORD_ROWS], 0};
}

/* For storing it, which the first member does. */
INLINE cursor result_cursor(FRAME, share s, int t) {
    cursor c = row_cursor(PASS, s, t);
    c.limit = s.member == 0 ? c.limit : 0;
    c.shift = get_group_id(1) * words[WORD_ROWS];
    return c;
}

#if GROUP > 1
/* Local memory holds one lane of each work-item if ALONG, as all four are then equal. */
INLINE void untyped_publish(FRAME, local uint *scratch, untyped x, int planes) {
#pragma unroll
    for (int p = 0; p < planes; p++)
        if (ALONG)
            scratch[p * GROUP + get_local_id(0)] = x.plane[p].s0;
        else
            ((local u32 *)scratch)[p * GROUP + get_local_id(0)] = x.plane[p];
}

INLINE untyped untyped_published(FRAME, local const uint *scratch, int id, int planes) {
    untyped x = pack_u32(0);
#pragma unroll
    for (int p = 0; p < planes; p++)
        x.plane[p] =
            ALONG ? (u32)scratch[p * GROUP + id] : ((local const u32 *)scratch)[p * GROUP + id];
    return x;
}
#endif

#if PTX
/* The first lane of the work-item whose place in the warp differs in the bit `distance`. */
INLINE untyped untyped_exchange(untyped x, int distance, int planes) {
#pragma unroll
    for (int p = 0; p < planes; p++) {
        uint theirs;
        __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;"
                     : "=r"(theirs)
                     : "r"(x.plane[p].s0), "r"(distance));
        x.plane[p] = theirs;
    }
    return x;
}
#endif
