/* Runs the engine of engine.h on tensors: in the target's own buffer, on the host or the device. */
#include "base/clock.h"
#include "graph/mutate.h"
#include "ops/launch.h"
#include "ops/scatter/engine.h"
#include "ops/scatter/repeats.h"
#include "runtime/profile.h"
#include "tensor/formula.h"
#include "tensor/storage.h"

enum {
    MANY = 1 << 16,        /* offsets, whose bytes are worth halving */
    PLACES_PER_TOTAL = 16, /* up to which a CPU keeps a float32 total for every 16-bit float */
};

bool ct_scatter_can_combine(const ct_tensor *all, int64_t count, ct_op op) {
    if (op != CT_OP_ADD)
        return op != CT_OP_MULTIPLY && !ct_dtype_is(all->dtype, CT_KIND_COMPLEX);
    bool is_half = ct_dtype_is(all->dtype, CT_KIND_REAL) && ct_dtype_size(all->dtype) == 2;
    return !is_half || !ct_takes_cpu_shape(ct_tensor_device(all)) ||
           all->layout.shape[0] <= ct_max(PLACES_PER_TOTAL * count, MANY);
}

/* `tensor` as a vector over `shape` in row-major order, computed, and safe from writes to `all`. */
static ct_status to_vector(const ct_tensor *tensor, ct_dtype dtype, const ct_layout *shape,
                           const ct_tensor *all, ct_array *array, ct_value **value) {
    ct_layout *layout = &array->layout;
    ct_layout_copy(layout, shape);
    layout->offset = tensor->layout.offset;
    (void)ct_layout_broadcast(&tensor->layout, shape, layout->strides);
    ct_layout_simplify(layout);

    ct_status status = CT_OK;
    ct_tensor copy = {0};
    if (layout->ndim > 1 || dtype != tensor->dtype || tensor->storage == all->storage) {
        bool is_one = ct_layout_size(&tensor->layout) == 1;
        ct_layout_copy(layout, is_one ? &tensor->layout : shape);
        ct_layout_pack(layout);
        status = ct_tensor_copy_as(tensor, dtype, layout, &copy);
    }
    if (status == CT_OK)
        status = ct_tensor_value(copy.storage ? &copy : tensor, false, value);
    ct_tensor_clear(&copy);
    array->dtype = dtype;
    return status;
}

static ct_status run_on_host(const ct_scatter *scatter) {
    ct_device *device = scatter->device;
    bool is_profiled = ct_profile_is_active(device);
    int64_t start = is_profiled ? ct_clock_now() : 0;
    device->stats.host_runs++;
    CT_TRY(ct_scatter_run(scatter, true));
    if (is_profiled)
        ct_profile_add_host_run(device, scatter->label, ct_scatter_input_bytes(scatter), 0,
                                ct_clock_now() - start);
    return CT_OK;
}

/* Getting ready unlocks, so the target is claimed again before anything is written. */
static ct_status run_in_place(ct_scatter *scatter, ct_value **cell) {
    ct_buffer *buffers[] = {scatter->keys, scatter->values, NULL};
    ct_job job = {.inputs = buffers, .input_count = CT_COUNT(buffers)};
    ct_scatter_estimate(scatter, &job);
    CT_TRY(ct_graph_claim(cell));
    job.target = buffers[2] = (*cell)->buffer;
    ct_decision decision = ct_residency_decide(scatter->device, &job);
    bool on_host = decision.on_host;
    for (bool is_prepared = false;; is_prepared = !on_host) {
        on_host &= !job.target->lent;
        if (on_host ? ct_residency_is_on_host(&job) : is_prepared)
            break;
        ct_kernel_fallback_loss = job.target->lent ? 0 : decision.fallback_loss;
        ct_status status = on_host ? ct_residency_fetch(&job) : ct_scatter_prepare(scatter);
        ct_kernel_fallback_loss = 0;
        on_host |= status == CT_DEFERRED;
        CT_TRY(status == CT_DEFERRED ? CT_OK : status);
        CT_TRY(ct_graph_claim(cell));
        job.target = buffers[2] = (*cell)->buffer;
    }

    scatter->target = job.target;
    CT_TRY(on_host ? run_on_host(scatter) : ct_scatter_run(scatter, false));
    (on_host ? ct_buffer_note_host_write : ct_buffer_note_device_write)(job.target);
    for (size_t i = 0; i < CT_COUNT(buffers); i++)
        ct_residency_charge(&decision, on_host, buffers[i]);
    return CT_OK;
}

/* Offsets that must be stored first are stored as int32 places where those fit. */
static ct_status narrowed(const ct_tensor *all, const ct_tensor *offsets, int64_t start,
                          ct_tensor *out) {
    ct_input inputs[] = {ct_input_tensor(offsets),
                         {.number = ct_number_integer(start), .dtype = CT_INT64},
                         ct_input_number(ct_number_integer(all->layout.shape[0]))};
    return ct_formula_evaluate("p = o + s; where((p >= 0) & (p < n), p, n)", "osn", inputs, out);
}

ct_status ct_scatter_directly(const ct_tensor *all, const ct_tensor *offsets, int64_t start,
                              const ct_tensor *values, ct_op op) {
    const ct_layout *shape = &offsets->layout;
    const ct_value *given = offsets->storage->value;
    bool narrows = offsets->dtype == CT_INT64 && !given->buffer && given->kind != CT_VALUE_CALL &&
                   ct_layout_size(shape) >= MANY && all->layout.shape[0] <= INT32_MAX;
    ct_tensor places = {0};
    CT_TRY(narrows ? narrowed(all, offsets, start, &places) : CT_OK);

    ct_array keys, sources;
    ct_value *held[2] = {NULL, NULL};
    ct_status status = to_vector(narrows ? &places : offsets, narrows ? CT_INT32 : offsets->dtype,
                                 shape, all, &keys, &held[0]);
    ct_tensor_clear(&places);
    if (status == CT_OK)
        status = to_vector(values, all->dtype, shape, all, &sources, &held[1]);
    if (status == CT_OK) {
        ct_scatter scatter;
        ct_scatter_start(&scatter, ct_tensor_device(all), op, all->dtype, all->layout.shape[0],
                         &keys, &sources);
        scatter.plan.start = narrows ? 0 : start;
        scatter.keys = held[0]->buffer;
        scatter.values = held[1]->buffer;
        status = run_in_place(&scatter, &all->storage->value);
    }
    ct_value_release(held[0]);
    ct_value_release(held[1]);
    ct_kernel_report_failure();
    return status;
}
