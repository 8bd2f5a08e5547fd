/* A kernel is compiled for a pass's length, forms and tiling. The direction, the scale, the strides
 * and the number of lines are its arguments, and so is the length that a convolution stands for. */
#include "ops/fft/launch.h"

#include "kernels.h"
#include "runtime/kernel.h"

/* Whether 32 bits could overflow, counting the places of padding and of lines past the last. */
static bool needs_wide_positions(const ct_fft_job *job) {
    const ct_layout *input = &job->input->layout;
    int64_t lowest, highest, limit = INT32_MAX - (1 << 16);
    ct_layout_extent(input, &lowest, &highest);
    int64_t longest = ct_max(job->plan->padded_length + 1, job->output->layout.shape[1]);
    return highest >= limit || input->shape[0] * input->shape[2] >= limit / longest ||
           longest >= limit / 4;
}

/* Every kernel of a transform comes from here. */
static ct_status get_kernel(ct_device *device, const ct_fft_job *job, ct_kernel **out) {
    const ct_fft_pass *pass = &job->pass;
    const int *radix = pass->radices;
    bool is_dense = job->input->layout.shape[2] == 1 && job->input->layout.strides[1] == 1;
    return ct_kernel_get(
        device, out, "fft_pass", ct_cl_fft_pass,
        "#define BITS %d\n#define WIDE %d\n#define DENSE %d\n#define WHOLE %d\n#define PADS %d\n"
        "#define READS %d\n#define WRITES %d\n"
        "#define CHIRPS_INPUT %d\n#define CONVOLVES %d\n#define CHIRPS_OUTPUT %d\n"
        "#define LENGTH %d\n#define STAGES %d\n"
        "#define RADIX_0 %d\n#define RADIX_1 %d\n#define RADIX_2 %d\n#define RADIX_3 %d\n"
        "#define RADIX_4 %d\n#define RADIX_5 %d\n#define RADIX_6 %d\n"
        "#define LINES %d\n#define PITCH %d\n#define GROUP %d\n"
        "#define FIRST_ACROSS %d\n#define LAST_ACROSS %d\n#define STAGED %d\n#define VECTOR_STORE "
        "%d\n",
        4 * ct_dtype_size(job->plan->dtype), TUNE("WIDE", needs_wide_positions(job)), is_dense,
        pass->parts == 1, job->pads, pass->reads, pass->writes, pass->chirps_input, pass->convolves,
        pass->chirps_output, pass->length, pass->stage_count, radix[0], radix[1], radix[2],
        radix[3], radix[4], radix[5], radix[6], pass->lines, pass->pitch, pass->group,
        pass->first_across, pass->last_across, pass->is_staged, TUNE("VECTOR", 0));
}

/* A compiler may allow a kernel fewer items than the device does. NVIDIA's driver reports 256 for
 * every kernel, and fits the registers to the size that the kernel requires. */
static ct_status get_fitting_kernel(ct_device *device, ct_fft_job *job, ct_kernel **out) {
    CT_TRY(get_kernel(device, job, out));
    while (!device->info.compute_capability && ct_kernel_max_group_size(*out) < job->pass.group) {
        job->pass.group = ct_kernel_max_group_size(*out);
        CT_TRY(get_kernel(device, job, out));
    }
    return CT_OK;
}

ct_status ct_fft_launch(ct_device *device, ct_fft_job *job) {
    ct_kernel *kernel;
    CT_TRY(get_fitting_kernel(device, job, &kernel));

    const ct_fft_pass *pass = &job->pass;
    const ct_layout *input = &job->input->layout;
    int64_t lines = input->shape[0] * pass->parts * input->shape[2];
    int64_t counts[4] = {lines, input->shape[2], pass->parts, pass->done};
    int64_t layout[4] = {input->offset, input->strides[0], input->strides[1], input->strides[2]};
    int64_t lengths[4] = {job->plan->signal_length, job->input_length, job->output->layout.shape[1],
                          ct_fft_chirp_length(job->plan, pass)};
    ct_dtype dtype = job->plan->dtype, real = ct_dtype_real(dtype);
    ct_element sign =
        ct_element_from_number(&(ct_number){CT_KIND_REAL, .real = job->input_sign}, real);
    ct_element scale = ct_element_from_number(
        &(ct_number){CT_KIND_COMPLEX, .real = job->scale[0], .imag = job->scale[1]}, dtype);
    ct_argument arguments[] = {
        CT_ARGUMENT_BUFFER(job->input->buffer),
        CT_ARGUMENT_BUFFER(job->output->buffer),
        CT_ARGUMENT_BUFFER(job->tables[CT_STAGE_TWIDDLES]),
        CT_ARGUMENT_BUFFER(job->tables[CT_PART_TWIDDLES]),
        CT_ARGUMENT_BUFFER(job->tables[CT_REAL_TWIDDLES]),
        CT_ARGUMENT_BUFFER(job->tables[CT_CHIRP]),
        CT_ARGUMENT_BUFFER(job->tables[CT_FILTER]),
        CT_ARGUMENT(counts),
        CT_ARGUMENT(layout),
        CT_ARGUMENT(lengths),
        CT_ARGUMENT(job->shifts),
        {.data = &sign, .size = ct_dtype_size(real)},
        {.data = &scale, .size = ct_dtype_size(dtype)},
    };
    return ct_kernel_launch(device, kernel,
                            &(ct_launch){
                                .arguments = arguments,
                                .argument_count = CT_COUNT(arguments),
                                .global = {ct_divide_up(lines, pass->lines) * pass->group},
                                .local = {pass->group},
                                .label = "fft",
                                .bytes = ct_array_bytes(job->input) + ct_array_bytes(job->output),
                                .operations = 5 * lines * pass->length * ct_log2_up(pass->length) *
                                              (1 + pass->convolves),
                            });
}
