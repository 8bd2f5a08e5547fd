/* Which route a matrix product takes: the first in `routes` that suits it.
 *
 * A route that rests on more than OpenCL promises must first get a sample exactly right, once for
 * each device and dtype. If it does not, it is dropped for that device, with one warning. */
#include "ops/matmul/route.h"

#include "ops/self_check.h"
#include "runtime/clblast.h"

#include <stdlib.h>

/* ---- What suits a route ---- */

static int64_t shorter_side(const ct_matmul *p) {
    return ct_min(p->geometry.a.count, p->geometry.b.count);
}

static int64_t longer_side(const ct_matmul *p) {
    return ct_max(p->geometry.a.count, p->geometry.b.count);
}

/* The multiply-adds of one product of the batch, and of them all. */
static double steps_each(const ct_matmul *p) {
    return (double)p->geometry.a.count * (double)p->geometry.b.count * (double)p->geometry.k;
}
static double steps(const ct_matmul *p) { return steps_each(p) * (double)p->geometry.batch; }

static bool is_tf32(const ct_matmul *p) {
    return p->dtype == CT_FLOAT32 && p->precision == CT_PRECISION_TF32;
}

static bool is_coarse(const ct_matmul *p) {
    return p->dtype == CT_FLOAT16 || p->dtype == CT_BFLOAT16 || is_tf32(p);
}

static bool is_blas_dtype(const ct_matmul *p) { return p->dtype >= CT_FLOAT32; }

static bool suits_packed(const ct_matmul *p) {
    return p->device->info.cpu_kernels && !ct_dtype_is(p->dtype, CT_KIND_COMPLEX);
}

/* The compute capability, if the product is large enough for tensor cores to matter; else 0. */
static int tensor_cores(const ct_matmul *p) {
    const ct_device_info *info = &p->device->info;
    bool fills = p->geometry.a.count > 8 && p->geometry.b.count >= 16 && p->geometry.k >= 16 &&
                 steps(p) >= 0x1p22;
    fills |= ct_matmul_is_update(p);
    bool indexable = ct_max(ct_max(longer_side(p), p->geometry.k), p->geometry.batch) <= 1 << 30;
    return info->matmul == CT_MATMUL_AUTO && fills && indexable ? info->compute_capability : 0;
}

static bool is_forced_to_clblast(const ct_matmul *p) {
    return p->device->info.matmul == CT_MATMUL_CLBLAST && is_blas_dtype(p) && p->geometry.k;
}

/* Each small shape is compiled by itself, which only many lines repay. */
static bool suits_narrow(const ct_matmul *p) {
    return p->geometry.k && p->geometry.k <= 4 && shorter_side(p) <= 4 &&
           longer_side(p) >= 1 << 14 && !ct_matmul_is_update(p);
}

/* The real routes are much the faster, and repay the copy of B unless a side is very short. Only
 * this route can conjugate an operand. */
static bool suits_real(const ct_matmul *p) {
    bool pays = p->device->info.cpu_kernels
                    ? shorter_side(p) >= 2 && steps_each(p) >= 0x1p9 && steps(p) >= 0x1p16
                    : shorter_side(p) >= 32 && steps(p) >= 0x1p24;
    return ct_dtype_is(p->dtype, CT_KIND_COMPLEX) && (pays || ct_matmul_is_update(p));
}

/* Next to no work in all, or matrices that would leave any tile nearly empty. */
static bool is_tiny(const ct_matmul *p) {
    if (p->device->info.cpu_kernels)
        return (steps(p) <= 0x1p14 && shorter_side(p) > 1) || steps_each(p) <= 128;
    return p->geometry.k <= 4 || (p->geometry.k <= 32 && longer_side(p) <= 16) || steps(p) <= 0x1p9;
}

/* A vector, or so few rows that an item has registers for a chunk's sums with each. */
static bool has_vector(const ct_matmul *p) {
    const ct_geometry *g = &p->geometry;
    const ct_device_info *info = &p->device->info;
    bool has_few_rows = g->a.count <= (info->cpu_kernels ? 8 : info->item_registers / 32) &&
                        ct_min(g->k, g->b.count) >= 128 && ct_dtype_is(p->dtype, CT_KIND_REAL) &&
                        !p->has_pairs &&
                        (g->a.depth_stride == 1 || !ct_lines_run_along_depth(&g->b));
    return (shorter_side(p) == 1 || has_few_rows) && !ct_matmul_is_update(p);
}

static bool suits_cpu_vector(const ct_matmul *p) {
    return p->device->info.cpu_kernels && has_vector(p);
}

static bool has_groups(const ct_matmul *p) {
    return ct_kernel_group_limit(&p->device->info) >= CT_MATMUL_GROUP;
}

static bool suits_vector(const ct_matmul *p) {
    return has_groups(p) && !p->device->info.cpu_kernels && has_vector(p);
}

/* On a CPU its barriers cost much, and pay only where the direct kernel would miss the cache. */
static bool suits_tiled(const ct_matmul *p) {
    bool pays = shorter_side(p) >= 16 && steps_each(p) >= 0x1p22;
    return has_groups(p) && (!p->device->info.cpu_kernels || pays);
}

static bool suits_skinny(const ct_matmul *p) {
    const ct_geometry *g = &p->geometry;
    const ct_device_info *info = &p->device->info;
    return info->matmul == CT_MATMUL_AUTO && info->compute_capability >= 80 && !info->cpu_kernels &&
           (p->dtype == CT_FLOAT16 || p->dtype == CT_BFLOAT16) && g->a.count >= 2 &&
           g->a.count <= 32 && g->b.count >= 128 && g->k >= 512 && g->k <= 1 << 30 &&
           g->k % 8 == 0 && ct_lines_are_in_chunks(&g->b, g->k, 8);
}

/* Drivers before 555 take a tensor map's strides in other units. */
static bool has_bulk_copies(const ct_matmul *p) {
    return tensor_cores(p) == 90 && strtol(p->device->info.driver, NULL, 10) >= 555;
}

static bool suits_wgmma(const ct_matmul *p) {
    return has_bulk_copies(p) && is_coarse(p) && steps_each(p) >= 0x1p22 && steps(p) >= 0x1p26;
}

/* It takes longer to start than `mma`. */
static bool suits_dmma(const ct_matmul *p) {
    return has_bulk_copies(p) && p->dtype == CT_FLOAT64 && !ct_matmul_is_update(p) &&
           shorter_side(p) >= 128 && p->geometry.k >= 256 && steps(p) >= 0x1p31;
}

/* Over a short k, a sum by multiply-adds is too nearly exact to match. */
static bool suits_split(const ct_matmul *p) {
    return tensor_cores(p) == 90 && p->dtype == CT_FLOAT32 && !is_tf32(p) && p->geometry.k >= 64 &&
           p->geometry.b.count >= 32 && longer_side(p) >= 128 && steps(p) >= 0x1p24 &&
           (p->geometry.a.count >= 32 || !ct_matmul_is_update(p));
}

/* Only data-centre chips, whose capability is a round number, have float64 tensor cores. */
static bool suits_mma(const ct_matmul *p) {
    int capability = tensor_cores(p);
    bool has_doubles = capability == 80 || capability == 90 || capability == 100;
    return p->dtype == CT_FLOAT64 ? has_doubles : capability >= 80 && is_coarse(p);
}

/* CLBlast compiles for seconds, and neither cuts k nor has narrow tiles. On NVIDIA's recent chips
 * even the tiled kernel is faster. */
static bool suits_clblast(const ct_matmul *p) {
    const ct_device_info *info = &p->device->info;
    bool fills =
        shorter_side(p) >= 128 && steps_each(p) >= 0x1p24 && p->geometry.k <= 16 * longer_side(p);
    bool beaten = info->compute_capability >= 80;
    return info->matmul == CT_MATMUL_AUTO && is_blas_dtype(p) && fills && !beaten;
}

static bool suits_anything(const ct_matmul *p) {
    (void)p;
    return true;
}

/* ---- The routes ---- */

typedef enum {
    CHECK_NONE,
    CHECK_SKINNY,
    CHECK_WGMMA,
    CHECK_DMMA,
    CHECK_SPLIT,
    CHECK_MMA,
    CHECK_CLBLAST,
    CHECK_COUNT
} self_check;

typedef struct {
    const char *name, *label;
    bool (*suits)(const ct_matmul *);
    ct_status (*run)(ct_matmul);
    self_check check;
    ct_summation (*summation)(ct_matmul); /* of those that need no check, but for `real` */
} route;

#define NAMED(name) name, "matmul: " name

static const route routes[] = {
    {NAMED("clblast"), is_forced_to_clblast, ct_route_clblast, CHECK_CLBLAST, NULL},
    {NAMED("narrow"), suits_narrow, ct_route_narrow, CHECK_NONE, ct_summation_direct},
    {NAMED("real"), suits_real, ct_route_real, CHECK_NONE, NULL},
    {NAMED("direct"), is_tiny, ct_route_direct, CHECK_NONE, ct_summation_direct},
    {NAMED("vector"), suits_cpu_vector, ct_route_cpu_vector, CHECK_NONE, ct_summation_cpu_vector},
    {NAMED("packed"), suits_packed, ct_route_packed, CHECK_NONE, ct_summation_packed},
    {NAMED("skinny"), suits_skinny, ct_route_skinny, CHECK_SKINNY, NULL},
    {NAMED("vector"), suits_vector, ct_route_vector, CHECK_NONE, ct_summation_vector},
    {NAMED("wgmma"), suits_wgmma, ct_route_wgmma, CHECK_WGMMA, NULL},
    {NAMED("dmma"), suits_dmma, ct_route_dmma, CHECK_DMMA, NULL},
    {NAMED("split"), suits_split, ct_route_split, CHECK_SPLIT, NULL},
    {NAMED("mma"), suits_mma, ct_route_mma, CHECK_MMA, NULL},
    {NAMED("clblast"), suits_clblast, ct_route_clblast, CHECK_CLBLAST, NULL},
    {NAMED("tiled"), suits_tiled, ct_route_tiled, CHECK_NONE, ct_summation_tiled},
    {NAMED("direct"), suits_anything, ct_route_direct, CHECK_NONE, ct_summation_direct},
};

/* ---- Self-checks ---- */

typedef struct {
    bool failed;
    bool passed[CT_DTYPE_COUNT][2]; /* the second: CLBlast's path for large sizes */
} outcome;

/* CHECK_COUNT outcomes for each device's index, as they hold for all of its handles. */
static ct_map outcomes;

static ct_lines dense_lines(const ct_lines *model, int64_t count, int64_t k) {
    bool deep = ct_lines_run_along_depth(model);
    return (ct_lines){count, 0, count * k, deep ? k : 1, deep ? 1 : count};
}

/* A product in the same memory orders, of several tiles each way, the last of them partial. */
static ct_matmul make_sample(const ct_matmul *matmul, int64_t batch, int64_t side) {
    ct_matmul sample = *matmul;
    int64_t k = side + 192;
    sample.prologue = sample.epilogue = NULL;
    sample.label = "matmul: self-check";
    sample.geometry = (ct_geometry){.batch = batch,
                                    .k = k,
                                    .a = dense_lines(&matmul->geometry.a, side, k),
                                    .b = dense_lines(&matmul->geometry.b, side + 64, k)};
    return sample;
}

/* Bring `known` up to date for `matmul`. Fails only for reasons that are not the route's fault. */
static ct_status run_self_check(const ct_matmul *matmul, const route *candidate, outcome *known) {
    bool large = candidate->check == CHECK_CLBLAST && ct_clblast_is_large(matmul);
    if (known->passed[matmul->dtype][large])
        return CT_OK;
    ct_matmul sample = make_sample(matmul, 2, 136);
    for (int64_t side = 137; large && !ct_clblast_is_large(&sample); side += side / 4)
        sample = make_sample(matmul, 1, side);

    bool exact = false;
    ct_status status = ct_matmul_self_check(sample, candidate->run, &exact);
    if (status != CT_OK && status != CT_ERR_DEVICE)
        return status;
    known->passed[matmul->dtype][large] = exact;
    if (!exact && !known->failed) {
        known->failed = true;
        ct_warn_of_failed_check("matmul", candidate->name, matmul->dtype, matmul->device, status);
    }
    return CT_OK;
}

/* The route that a product takes if all goes well. Asking CLBlast may unlock, so a product that it
 * might take counts as taken. */
static const route *foresee(const ct_matmul *matmul) {
    const route *first = routes;
    while (!first->suits(matmul) || (first->check == CHECK_CLBLAST && !ct_clblast_is_available()))
        first++;
    return first;
}

bool ct_matmul_summation(const ct_matmul *matmul, ct_summation *out) {
    const route *first = foresee(matmul);
    if (first->run == ct_route_real)
        return ct_summation_real(*matmul, out);
    *out = (first->summation ? first->summation : ct_summation_direct)(*matmul);
    return first->summation;
}

/* On failure `*chosen` is the route that could not be checked. CLBlast's self-check takes many
 * seconds of compiling, which only a product that is `to_run` repays. */
static ct_status choose(const ct_matmul *matmul, bool to_run, const route **chosen) {
    for (*chosen = routes;; ++*chosen) {
        if (!(*chosen)->suits(matmul) ||
            ((*chosen)->check == CHECK_CLBLAST && !ct_clblast_can_run(matmul)))
            continue;
        if ((*chosen)->check == CHECK_NONE)
            return CT_OK;
        const int *index = &matmul->device->info.index;
        outcome *known =
            ct_map_insert(&outcomes, index, sizeof *index, CHECK_COUNT * sizeof *known);
        if (!known)
            return CT_FAIL_HOST_MEMORY();
        known += (*chosen)->check;
        if (!known->failed && (to_run || (*chosen)->check != CHECK_CLBLAST))
            CT_TRY(run_self_check(matmul, *chosen, known));
        if (!known->failed)
            return CT_OK;
    }
}

/* ---- Attachments ---- */

enum {
    PROLOGUE_LIMIT = 17, /* a kernel has dozens of copies */
    /* On a CPU, one element at a time is ten times as slow as a vector: enough for a bias. */
    SCALAR_LIMIT = 9,
};

static int limit_epilogue(const ct_matmul *p, const route *taken) {
    bool stores_singly = taken->run == ct_route_direct || taken->run == ct_route_narrow;
    bool cuts_pairs = stores_singly || (taken->run == ct_route_tiled && p->geometry.b.count <= 16);
    if (taken->check == CHECK_CLBLAST || (p->has_pairs && cuts_pairs))
        return 0;
    return stores_singly && p->device->info.cpu_kernels ? SCALAR_LIMIT : CT_ATTACHMENT_LIMIT;
}

static bool takes_prologue(const route *taken) {
    return taken->run == ct_route_vector || taken->run == ct_route_cpu_vector ||
           taken->run == ct_route_skinny;
}

/* Whether the operand is made of whole runs of a dense array. */
static bool has_whole_runs(const ct_lines *lines, int64_t k) {
    int64_t length = ct_lines_run_along_depth(lines) ? k : lines->count;
    return ct_lines_are_pitched(lines, k, 1) && lines->offset % length == 0 &&
           ct_lines_pitch(lines) % length == 0 && lines->batch_stride % length == 0;
}

ct_offer ct_matmul_offer(const ct_matmul *matmul) {
    const route *first = foresee(matmul);
    const ct_geometry *g = &matmul->geometry;
    if (first->run == ct_route_real) {
        ct_matmul parts = ct_matmul_of_parts(*matmul);
        return ct_matmul_offer(&parts);
    }
    ct_offer offer = {.epilogue_limit = limit_epilogue(matmul, first), .input = g->b.count > 1};
    if (takes_prologue(first) && g->k && !matmul->has_pairs &&
        has_whole_runs(offer.input ? &g->b : &g->a, g->k))
        offer.prologue_limit = PROLOGUE_LIMIT;
    return offer;
}

/* ---- Running them ---- */

ct_status ct_matmul_run(ct_matmul matmul) {
    if (matmul.device->info.matmul == CT_MATMUL_CLBLAST && is_blas_dtype(&matmul) &&
        !ct_clblast_is_available())
        return CT_FAIL(CT_ERR_DEVICE, "CLTENSOR_MATMUL is 'clblast', but CLBlast was not found: "
                                      "install it (libclblast1 on Debian), or unset the variable");
    const route *chosen;
    CT_TRY(choose(&matmul, true, &chosen));
    /* A failed self-check or a smaller group can lead to another route than was offered. */
    if ((matmul.epilogue && !limit_epilogue(&matmul, chosen)) ||
        (matmul.prologue && !takes_prologue(chosen)))
        return CT_DEFERRED;
    matmul.label = chosen->label;
    return chosen->run(matmul);
}

const char *ct_matmul_route(const ct_matmul *matmul) {
    const route *chosen;
    (void)choose(matmul, false, &chosen); /* what stops a self-check now will stop the run too */
    return chosen->name;
}
