/* NAME(stage): stage number STAGE of a pass, if it has so many. Work-items take the butterflies of
 * all the group's lines, in rounds. Each reads its elements from the tile, or in the first stage
 * from the input. It writes them back in Stockham's order, or in the last stage to the output. */
#if STAGE < STAGES

#include "fft/butterfly.cl"

INLINE void NAME(stage)(PARAMETERS, local T *tile) {
    enum {
        IS_FIRST = STAGE == 0,
        IS_LAST = STAGE == STAGES - 1,
        LOADS = IS_FIRST && !STAGED,
        STORES = IS_LAST && !DRAINS,
        ACROSS = IS_LAST ? LAST_ACROSS : FIRST_ACROSS,
        TURNS = STAGE == TURN,
        ORIGIN = STAGE > TURN ? TURN : 0, /* the first stage of this transform */
        SPAN = PRODUCT(ORIGIN, STAGE),    /* the length of the transforms that it joins */
        OUTPUT_SPAN = TURNS ? 1 : SPAN,
        STEP = LENGTH / RADIX, /* between a butterfly's inputs; also the butterflies of a line */
        ROUNDS = COUNT_ROUNDS(STEP),
        /* A first stage writes RADIX elements apart, and so leaves gaps to reach every bank. */
        READS_GAPS = STAGE == ORIGIN + 1 && SPAN % 2 == 0,
        WRITES_GAPS = OUTPUT_SPAN == 1 && RADIX % 2 == 0 && !IS_LAST,
    };
    int line[ROUNDS], j[ROUNDS]; /* of each butterfly, and its place in that line */
    place at[ROUNDS];
    elements v[ROUNDS];
    /* Each step has its own loop, as Intel's compiler would not unroll one that held them all. */
    EACH_ROUND {
        int2 task = assign(round, STEP, ACROSS);
        line[round] = task.x;
        j[round] = task.y;
        at[round] = locate(ARGUMENTS, task.x);
    }

    EACH_ROUND EACH_ELEMENT {
        int from = line[round] * PITCH + j[round] + (READS_GAPS ? j[round] / SPAN : 0);
        if (IS_FIRST && CHIRPS_INPUT && 2 * r >= RADIX)
            v[round][r] = 0; /* at least half of a convolution is padding */
        else if (LOADS)
            v[round][r] = load(ARGUMENTS, at[round], j[round] + r * STEP);
        else
            v[round][r] = tile[from + r * (STEP + (READS_GAPS ? STEP / SPAN : 0))];
    }

    EACH_ROUND EACH_ELEMENT {
        int start = (STAGE > TURN ? LENGTH : 0) + j[round] % SPAN;
        if (SPAN > 1 && r > 0)
            v[round][r] = multiply(v[round][r], stage_twiddles[start + r * SPAN]);
    }
    EACH_ROUND NAME(butterfly)(&v[round]);

    /* These bins are also the inputs of a first butterfly of the transform back. */
    if (TURNS) {
        EACH_ROUND EACH_ELEMENT {
            T weight = filter[convolved_index(ARGUMENTS, at[round], j[round] + r * STEP)];
            v[round][r] = conjugate(multiply(v[round][r], weight));
        }
        EACH_ROUND NAME(butterfly)(&v[round]);
    }

    if (IS_LAST && CHIRPS_OUTPUT) {
        EACH_ROUND EACH_ELEMENT {
            T weight = chirp_at(ARGUMENTS, at[round], j[round] + r * STEP);
            v[round][r] = multiply(conjugate(v[round][r]), weight);
        }
    }
    if (IS_LAST && DONE < PARTS) {
        EACH_ROUND EACH_ELEMENT {
            T twiddle = part_twiddle(ARGUMENTS, at[round], j[round] + r * STEP);
            v[round][r] = multiply(v[round][r], twiddle);
        }
    }

    if (!LOADS && !STORES)
        barrier(CLK_LOCAL_MEM_FENCE);
    EACH_ROUND {
        int block = j[round] / OUTPUT_SPAN * (OUTPUT_SPAN * RADIX + WRITES_GAPS);
        int to = line[round] * PITCH + block + j[round] % OUTPUT_SPAN;
        if (is_assigned(round, STEP) && (!STORES || EXISTS(at[round]))) {
            EACH_ELEMENT {
                if (IS_LAST && CHIRPS_OUTPUT && 2 * r >= RADIX)
                    continue;
                if (STORES)
                    store(ARGUMENTS, at[round], j[round] + r * STEP, v[round][r]);
                else
                    tile[to + r * OUTPUT_SPAN] = v[round][r];
            }
        }
    }
    if (!STORES)
        barrier(CLK_LOCAL_MEM_FENCE);
}

#else
INLINE void NAME(stage)(PARAMETERS, local T *tile) {}
#endif
#undef STAGE
