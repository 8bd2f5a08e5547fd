/* A length with small prime factors is split into as few passes as fit local memory, and each of
 * those into as few stages as fit registers. A larger prime takes Bluestein's convolution, at a
 * length that has small factors: on the lines of one pass if they fit, and else on the signal. */
#include "ops/fft/plan.h"

enum {
    MAX_PRIMES = 64,
    LARGEST_PRIME = 31, /* that has a butterfly */
    LARGEST_RADIX = 16, /* of the other butterflies */
    PER_ITEM = 16,      /* the elements that an item should keep in registers */
    WARP = 32,
    SECTOR_BYTES = 32,     /* the least that a GPU moves to or from memory */
    RUN_BYTES = 128,       /* of neighbouring elements, at which memory reaches its full speed */
    TILE_BYTES = 16 << 10, /* that a group of short lines should have */
    LONGEST_PART = 1024,   /* of the lines of a transform in several passes */
    BANK_BYTES = 128,      /* of all the banks of local memory together */
    HOPPER_LOCAL_BYTES = 200 << 10, /* which a kernel may declare, though the driver says less */
};

/* What a group can hold of one dtype on one device. */
typedef struct {
    int element_bytes;
    int max_group;
    int capacity;  /* in elements, without gaps */
    int tile_room; /* in elements, with them */
} limits;

static limits limits_of(const ct_device_info *info, ct_dtype dtype) {
    bool is_hopper = info->compute_capability == 90;
    limits limits = {.element_bytes = ct_dtype_size(dtype)};
    int64_t local_bytes = is_hopper ? HOPPER_LOCAL_BYTES : ct_min(info->local_bytes, 64 << 10);
    limits.max_group =
        (int)ct_min(info->max_group_size, is_hopper ? 8192 / limits.element_bytes : 256);
    limits.tile_room = (int)(local_bytes / limits.element_bytes);
    limits.capacity = (int)ct_min(limits.tile_room * 3 / 4, ct_max(limits.max_group, 8) * PER_ITEM);
    return limits;
}

/* List the prime factors of `n` that have a butterfly, largest first. Returns the rest of it. */
static int64_t factorize(int64_t n, int *primes, int *count) {
    static const int candidates[] = {LARGEST_PRIME, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2};
    *count = 0;
    for (size_t i = 0; i < CT_COUNT(candidates); i++)
        for (; n % candidates[i] == 0; n /= candidates[i])
            primes[(*count)++] = candidates[i];
    return n;
}

/* Deal the primes to `count` factors, each to the smallest so far, and keep those largest first.
 * False if a product passes `limit`; a prime alone may. */
static bool deal(const int *primes, int prime_count, int limit, int *factors, int count) {
    for (int i = 0; i < count; i++)
        factors[i] = 1;
    for (int p = 0; p < prime_count; p++) {
        int i = count - 1, product = factors[i] * primes[p];
        if (product > limit && factors[i] > 1)
            return false;
        for (; i > 0 && factors[i - 1] < product; i--)
            factors[i] = factors[i - 1];
        factors[i] = product;
    }
    return true;
}

/* Split `n` into few factors of like size, up to `limit`. Returns how many. */
static int split(int64_t n, int limit, int *factors) {
    int primes[MAX_PRIMES], prime_count, count = 1;
    factorize(n, primes, &prime_count);
    while (!deal(primes, prime_count, limit, factors, count))
        count++;
    return count;
}

/* One of only four lengths in each octave, so that many convolutions share their kernels. */
static int64_t convolution_length(int64_t n) {
    return ct_round_up(2 * n, ct_max(ct_power_of_two_up(2 * n) / 8, 1));
}

static int power_of_two_down(int n) { return (int)ct_power_of_two_up(n + 1) / 2; }

/* A first stage of an even radix leaves a gap after each butterfly: see kernels/fft/stage.cl. */
static int length_with_gaps(const ct_fft_pass *pass) {
    int gaps = 0;
    for (int stage = 0; stage < pass->stage_count - 1; stage++) {
        bool is_first = stage == 0 || (pass->convolves && stage == pass->stage_count / 2);
        if (is_first && pass->radices[stage] % 2 == 0)
            gaps = (int)ct_max(gaps, pass->length / pass->radices[stage]);
    }
    return pass->length + gaps;
}

/* Items that go across the lines reach every bank if the pitch is an odd multiple of the elements
 * that they take from each line. */
static int pitch_of(const limits *limits, const ct_fft_pass *pass) {
    int pitch = length_with_gaps(pass);
    if (!pass->first_across || pass->lines <= 1)
        return pitch;
    int run = (int)ct_max(BANK_BYTES / limits->element_bytes / pass->lines, 1);
    return (int)(ct_divide_up(pitch, run) | 1) * run;
}

/* Choose a pass's stages, and lay its lines over a group. */
static void tile(const limits *limits, int64_t inner, ct_fft_pass *pass) {
    pass->stage_count = split(pass->length, LARGEST_RADIX, pass->radices);
    for (int stage = pass->stage_count - 2; pass->convolves && stage >= 0; stage--)
        pass->radices[pass->stage_count++] = pass->radices[stage];

    bool reads_across = pass->parts * inner > 1;
    int run_bytes = pass->length / pass->radices[0] * limits->element_bytes;
    pass->is_staged = !reads_across && run_bytes < 2 * SECTOR_BYTES;
    pass->first_across = reads_across || pass->is_staged;
    pass->last_across =
        pass->parts == 1 || pass->stage_count == 1 ? pass->first_across : pass->done * inner >= 4;

    int lines = (int)ct_max(TILE_BYTES / limits->element_bytes / ct_max(pass->length, 4), 1);
    if (reads_across)
        lines = (int)ct_max(lines, RUN_BYTES / limits->element_bytes);
    lines = (int)ct_max(ct_min(lines, limits->capacity / pass->length), 1);
    pass->lines = pass->first_across ? power_of_two_down(lines) : lines;
    while (pass->lines > 1 && pass->lines * pitch_of(limits, pass) > limits->tile_room)
        pass->lines /= 2;
    pass->pitch = pitch_of(limits, pass);

    int64_t items = 1;
    for (int stage = 0; stage < pass->stage_count; stage++) {
        int radix = pass->radices[stage];
        int64_t rounds = ct_min(ct_max(PER_ITEM / radix, 1), 4);
        items = ct_max(items, ct_divide_up(pass->lines * pass->length / radix, rounds));
    }
    pass->group = (int)ct_min(ct_round_up(items, WARP), limits->max_group);
}

/* Add a pass on lines of this length. */
static ct_fft_pass *add_pass(ct_fft_plan *plan, int length) {
    ct_fft_pass *pass = &plan->passes[plan->pass_count++];
    *pass = (ct_fft_pass){.line_length = length,
                          .length = length,
                          .parts = plan->padded_length / length,
                          .done = plan->pass_count > 1 ? pass[-1].done * pass[-1].line_length : 1};
    return pass;
}

static void add_passes(ct_fft_plan *plan, int64_t length, int limit) {
    int lengths[CT_FFT_MAX_PASSES], count = split(length, limit, lengths);
    for (int i = 0; i < count; i++)
        add_pass(plan, lengths[i]);
}

static void add_convolving_pass(ct_fft_plan *plan, int line_length) {
    ct_fft_pass *pass = add_pass(plan, line_length);
    pass->length = (int)convolution_length(line_length);
    pass->chirps_input = pass->convolves = pass->chirps_output = true;
}

/* Add a pass for each prime factor of `n`, which has no small one. False if one does not fit. */
static bool add_prime_passes(ct_fft_plan *plan, int64_t n, int limit) {
    for (int prime = LARGEST_PRIME + 2; n > 1 && convolution_length(prime) <= limit; prime += 2)
        for (; n % prime == 0; n /= prime)
            add_convolving_pass(plan, prime);
    return n == 1;
}

/* Make the plan a convolution of the whole signal. The last pass of its transform has the same
 * lines as the first of the transform back, so they are one. */
static void convolve_signal(ct_fft_plan *plan, int limit) {
    plan->padded_length = convolution_length(plan->signal_length);
    plan->pass_count = 0;
    add_passes(plan, plan->padded_length, limit);
    int turn = plan->pass_count - 1;
    plan->passes[turn].convolves = true;
    plan->passes[turn].done = 1;
    for (int i = turn - 1; i >= 0; i--)
        add_pass(plan, plan->passes[i].length);
    plan->passes[0].chirps_input = plan->passes[plan->pass_count - 1].chirps_output = true;
}

/* Lines that are not dense must share a group with their neighbours, and so be shorter: enough of
 * them to fill a sector, or two if their rows do not start at one. */
static void choose_passes(const limits *limits, int64_t inner, ct_fft_plan *plan) {
    int across = limits->capacity * limits->element_bytes / SECTOR_BYTES;
    bool is_aligned = inner % (SECTOR_BYTES / limits->element_bytes) == 0;
    int longest_whole = inner == 1 ? limits->capacity : is_aligned ? across : across / 2;
    int longest_part = (int)ct_min(across, LONGEST_PART);
    int primes[MAX_PRIMES], prime_count;
    int64_t n = plan->signal_length, rough = factorize(n, primes, &prime_count);
    if (rough == 1)
        add_passes(plan, n, n <= longest_whole ? longest_whole : longest_part);
    else if (convolution_length(n) <= longest_whole)
        add_convolving_pass(plan, (int)n);
    else if (!add_prime_passes(plan, rough, longest_part))
        convolve_signal(plan, longest_part);
    else if (rough < n)
        add_passes(plan, n / rough, longest_part);
}

static void choose_forms(const ct_fft *fft, ct_fft_plan *plan) {
    ct_fft_pass *first = plan->passes, *last = first + plan->pass_count - 1;
    bool is_paired = plan->signal_length < fft->length;
    if (fft->kind == CT_FFT_TO_REAL) {
        first->reads = is_paired ? CT_FORM_UNTANGLED : CT_FORM_HALF_SPECTRUM;
        last->writes = is_paired ? CT_FORM_PAIRS : CT_FORM_REAL;
        return;
    }
    if (ct_dtype_is(fft->input->dtype, CT_KIND_REAL))
        first->reads = is_paired ? CT_FORM_PAIRS : CT_FORM_REAL;
    if (fft->kind == CT_FFT_COMPLEX)
        return;
    if (!is_paired) {
        last->writes = CT_FORM_HALF_SPECTRUM;
    } else if (first == last) {
        last->writes = CT_FORM_UNTANGLED;
    } else {
        /* A bin and its mirror image come from different groups, so they meet in one more pass. */
        int64_t bins = plan->signal_length + 1;
        plan->passes[plan->pass_count++] = (ct_fft_pass){
            .line_length = 1, .length = 1, .parts = bins, .done = bins, .reads = CT_FORM_TANGLED};
    }
}

void ct_fft_plan_make(const ct_device_info *info, const ct_fft *fft, ct_fft_plan *plan) {
    bool is_paired = fft->kind != CT_FFT_COMPLEX && fft->length % 2 == 0;
    plan->dtype = ct_dtype_promote(fft->input->dtype, CT_COMPLEX64);
    plan->signal_length = is_paired ? fft->length / 2 : fft->length;
    plan->padded_length = plan->signal_length;
    plan->pass_count = 0;

    limits limits = limits_of(info, plan->dtype);
    int64_t inner = fft->input->layout.shape[2];
    choose_passes(&limits, inner, plan);
    choose_forms(fft, plan);
    for (int i = 0; i < plan->pass_count; i++)
        tile(&limits, inner, &plan->passes[i]);
}
