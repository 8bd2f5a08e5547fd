/* Runs the passes of a plan: gets each one's tables, and hands the signal from one to
 * the next through scratch buffers. Only the first reads the input, and only the last writes the
 * output. */
#include "ops/fft/device.h"

#include "ops/fft/launch.h"
#include "ops/fft/table_cache.h"

#include <string.h>

/* A filter up to this length takes the host less time than a compile for it would. */
enum { LONGEST_HOST_FILTER = 1 << 17 };

/* The transform that this makes has no filter of its own, which bounds the recursion. */
// NOLINTBEGIN(misc-no-recursion)
static ct_status make_long_filter(ct_device *device, const ct_fft_table *table, ct_buffer **out) {
    ct_fft_table taps_table = *table;
    taps_table.kind = CT_TABLE_TAPS;
    ct_array taps = {.dtype = table->dtype, .layout = {.ndim = 3, .shape = {1, table->columns, 1}}};
    ct_layout_pack(&taps.layout);
    ct_array filter = taps;
    ct_fft fft = {.length = table->columns, .scale = 1, .input = &taps, .output = &filter};

    ct_status status = ct_buffer_allocate(device, ct_array_bytes(&filter), &filter.buffer);
    if (status == CT_OK)
        status = ct_fft_table_make(device, &taps_table, &taps.buffer);
    if (status == CT_OK)
        status = ct_fft_run(device, &fft);
    if (status == CT_OK)
        *out = ct_buffer_retain(filter.buffer);
    ct_buffer_release(taps.buffer);
    ct_buffer_release(filter.buffer);
    return status;
}

static ct_status get_table(ct_device *device, const ct_fft_table *table, ct_buffer **out) {
    if ((*out = ct_fft_table_find(device, table)))
        return CT_OK;
    if (table->kind == CT_TABLE_FILTER && table->columns > LONGEST_HOST_FILTER)
        CT_TRY(make_long_filter(device, table, out));
    else
        CT_TRY(ct_fft_table_make(device, table, out));
    ct_fft_table_keep(device, table, *out);
    return CT_OK;
}

/* The caller releases the job's tables, also after a failure. */
static ct_status get_tables(ct_device *device, ct_fft_job *job) {
    const ct_fft_pass *pass = &job->pass;
    ct_dtype dtype = job->plan->dtype;
    int64_t signal = job->plan->signal_length, padded = job->plan->padded_length;
    int64_t chirp = ct_fft_chirp_length(job->plan, pass);
    int64_t filter = pass->line_length < pass->length ? pass->length : padded;
    ct_fft_table tables[CT_FFT_TABLES] = {
        [CT_STAGE_TWIDDLES] = {CT_TABLE_STAGES, dtype, pass->length, 1 + pass->convolves, {0}},
        [CT_PART_TWIDDLES] = {CT_TABLE_PARTS, dtype, padded / pass->done, pass->line_length, {0}},
        [CT_REAL_TWIDDLES] = {CT_TABLE_REAL, dtype, signal, 1, {0}},
        [CT_CHIRP] = {CT_TABLE_CHIRP, dtype, chirp, 1, {0}},
        [CT_FILTER] = {CT_TABLE_FILTER, dtype, chirp, filter, {0}},
    };
    bool is_read[CT_FFT_TABLES] = {
        [CT_STAGE_TWIDDLES] = pass->stage_count > 1,
        [CT_PART_TWIDDLES] = pass->done < pass->parts,
        [CT_REAL_TWIDDLES] = pass->reads >= CT_FORM_TANGLED || pass->writes >= CT_FORM_TANGLED,
        [CT_CHIRP] = pass->chirps_input || pass->chirps_output,
        [CT_FILTER] = pass->convolves,
    };
    memcpy(tables[CT_STAGE_TWIDDLES].radices, pass->radices, sizeof pass->radices);
    job->shifts[0] = ct_fft_table_shift(&tables[CT_PART_TWIDDLES]);
    job->shifts[1] = ct_fft_table_shift(&tables[CT_REAL_TWIDDLES]);

    for (int i = 0; i < CT_FFT_TABLES; i++)
        if (is_read[i])
            CT_TRY(get_table(device, &tables[i], &job->tables[i]));
    return CT_OK;
}

/* Kernels only transform forwards, so an inverse conjugates what it reads and what it writes. */
static void set_up_first(const ct_fft *fft, ct_fft_job *job) {
    int64_t wanted = fft->kind == CT_FFT_TO_REAL ? fft->length / 2 + 1 : fft->length;
    job->pads |= job->input_length < wanted;
    job->input_length = ct_min(job->input_length, wanted);
    job->prologue = fft->prologue;
    job->input_sign = fft->is_inverse ? -1 : 1;
}

/* Pairs are always made by an inverse, and untangling them doubles the bins. */
static void set_up_last(const ct_fft *fft, ct_fft_job *job) {
    bool doubles = fft->kind == CT_FFT_FROM_REAL && fft->length % 2 == 0;
    bool conjugates = fft->is_inverse || fft->kind == CT_FFT_TO_REAL;
    job->output = fft->output;
    job->epilogue = fft->epilogue;
    job->scale[0] = doubles ? fft->scale / 2 : fft->scale;
    job->scale[1] = conjugates ? -job->scale[0] : job->scale[0];
}

/* Make `scratch` the output. If it has a buffer, that is large enough. */
static ct_status set_up_scratch(ct_device *device, ct_array *scratch, ct_fft_job *job) {
    const ct_fft_plan *plan = job->plan;
    job->output = scratch;
    scratch->dtype = plan->dtype;
    ct_layout_copy(&scratch->layout, &job->input->layout);
    scratch->layout.shape[1] = job->pass.chirps_output ? plan->signal_length : plan->padded_length;
    CT_TRY(ct_shape_check(&scratch->layout, ct_dtype_size(plan->dtype)));
    ct_layout_pack(&scratch->layout);
    return scratch->buffer ? CT_OK
                           : ct_buffer_allocate(device, ct_array_bytes(scratch), &scratch->buffer);
}

ct_status ct_fft_run(ct_device *device, const ct_fft *fft) {
    ct_fft_plan plan;
    ct_fft_plan_make(&device->info, fft, &plan);
    ct_array scratch[2] = {0};
    const ct_array *input = fft->input;
    ct_status status = CT_OK;
    for (int i = 0; i < plan.pass_count && status == CT_OK; i++) {
        ct_fft_job job = {.plan = &plan,
                          .pass = plan.passes[i],
                          .input = input,
                          .input_length = input->layout.shape[1],
                          .pads = plan.passes[i].chirps_input,
                          .input_sign = 1,
                          .scale = {1, 1}};
        status = get_tables(device, &job);
        if (i == 0)
            set_up_first(fft, &job);
        if (i == plan.pass_count - 1)
            set_up_last(fft, &job);
        else if (status == CT_OK)
            status = set_up_scratch(device, &scratch[i % 2], &job);
        if (status == CT_OK)
            status = ct_fft_launch(device, &job);
        for (int table = 0; table < CT_FFT_TABLES; table++)
            ct_buffer_release(job.tables[table]);
        input = job.output;
    }
    ct_buffer_release(scratch[0].buffer);
    ct_buffer_release(scratch[1].buffer);
    return status;
}
// NOLINTEND(misc-no-recursion)
