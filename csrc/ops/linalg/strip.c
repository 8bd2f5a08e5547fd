/* Sizing the strips of a panel. */
#include "ops/linalg/strip.h"

enum {
    HELD_BYTES = 512, /* of a strip, in the registers of one item */
    WIDEST_STRIP = 16,
    NARROWEST_STRIP = 2,
    MOST_HELD_ROWS = 32,
    WIDEST_PANEL = 128,
    NARROWEST_PANEL = 32,
    MOST_MATRICES = 4,    /* more would fill the device without any repeated work */
    SUMS_PER_COLUMN = 12, /* numbers in local memory, beside one for each item */
};

/* It is not compiled if the rows do not fit. Each height takes a compile, so 2 is skipped. */
static ct_linalg_kernel fitted(ct_linalg *job, ct_linalg_kernel kernel, int64_t rows) {
    for (kernel.group = job->group;;) {
        int64_t height = ct_power_of_two_up(ct_divide_up(rows, kernel.group));
        height = height == 2 ? 4 : height;
        int64_t width = ct_min(HELD_BYTES / ct_dtype_size(kernel.dtype) / height,
                               ct_min(WIDEST_STRIP, kernel.group / 2));
        while (width && (width + 1) * (kernel.group + SUMS_PER_COLUMN) >
                            ct_linalg_local_room(job, kernel.dtype))
            width /= 2;
        kernel.height = (int)height;
        kernel.width = (int)width;
        if (width < NARROWEST_STRIP || height > MOST_HELD_ROWS)
            return kernel;
        ct_linalg_kernel compiled = ct_linalg_compile(job, kernel);
        if (compiled.group == kernel.group)
            return compiled;
        kernel.group = compiled.group;
    }
}

int64_t ct_strips_widest_panel(ct_linalg *job, ct_linalg_kernel kernel, ct_stack a) {
    if (job->count > MOST_MATRICES || !fitted(job, kernel, a.rows).compiled)
        return 0;
    int64_t width = WIDEST_PANEL;
    while (width > NARROWEST_PANEL && width * job->count > job->device->info.compute_units)
        width /= 2;
    return width;
}

ct_linalg_kernel ct_strips_begin(ct_linalg *job, ct_linalg_kernel kernel, ct_stack panel,
                                 ct_stack *copies) {
    kernel = fitted(job, kernel, panel.rows);
    kernel.work = panel.rows * panel.columns * kernel.width * kernel.width;
    int64_t width = ct_min(kernel.width, panel.columns);
    *copies =
        ct_linalg_allocate_columns(job, panel.dtype, panel.rows, ct_min(2 * width, panel.columns));
    ct_stack_copy(job, ct_columns(*copies, 0, width), ct_columns(panel, 0, width));
    return kernel;
}
