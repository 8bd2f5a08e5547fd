/* Which route a convolution takes: the first in `routes` that suits it.
 *
 * One that needs a check must first get a sample exactly right, once for each device, dtype and
 * direction. If it does not, it is dropped for that device, with one warning. */
#include "ops/conv/route.h"

#include "ops/self_check.h"

static const ct_conv_route *const routes[] = {&ct_conv_depthwise, &ct_conv_packed, &ct_conv_direct,
                                              &ct_conv_wgmma,     &ct_conv_mma,    &ct_conv_tiled};

typedef struct {
    bool failed;
    bool passed[CT_DTYPE_COUNT][2];
} outcome;

/* Under a device's index and a route's, as they hold for all of the device's handles. */
static ct_map outcomes;

/* Sets `*usable`. Fails only for reasons that are not the route's fault. */
static ct_status check(const ct_conv *conv, int route, bool *usable) {
    int key[] = {conv->device->info.index, route};
    outcome *known = ct_map_insert(&outcomes, key, sizeof key, sizeof *known);
    if (!known)
        return CT_FAIL_HOST_MEMORY();
    if (!known->failed && !known->passed[conv->dtype][conv->for_weights]) {
        bool exact = false;
        ct_status status = ct_conv_self_check(conv, routes[route], &exact);
        if (status != CT_OK && status != CT_ERR_DEVICE)
            return status;
        known->passed[conv->dtype][conv->for_weights] = exact;
        if (!exact && !known->failed) {
            known->failed = true;
            ct_warn_of_failed_check("conv", routes[route]->name, conv->dtype, conv->device, status);
        }
    }
    *usable = !known->failed;
    return CT_OK;
}

/* On failure `*chosen` is the route that could not be checked. */
static ct_status choose(const ct_conv *conv, bool checks, const ct_conv_route **chosen) {
    ct_conv typical = ct_conv_typical_phase(conv);
    for (int route = 0;; route++) {
        *chosen = routes[route];
        bool usable = (*chosen)->suits(&typical);
        if (usable && checks && (*chosen)->needs_check)
            CT_TRY(check(conv, route, &usable));
        if (usable)
            return CT_OK;
    }
}

int64_t ct_conv_count_pieces(const ct_conv *conv) {
    const ct_conv_route *route;
    (void)choose(conv, false, &route); /* only a check can fail */
    ct_conv typical = ct_conv_typical_phase(conv);
    return route->count_pieces(&typical);
}

ct_status ct_conv_run(ct_conv conv) {
    const ct_conv_route *route;
    CT_TRY(choose(&conv, true, &route));
    conv.label = route->label;
    return route->takes_phases ? route->run(conv) : ct_conv_run_phases(&conv, route->run);
}

const char *ct_conv_route_name(const ct_conv *conv) {
    const ct_conv_route *route;
    (void)choose(conv, true, &route); /* what stops a self-check now will stop the run too */
    return route->name;
}
