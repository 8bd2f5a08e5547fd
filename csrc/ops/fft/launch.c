/* A kernel is compiled for a pass's length, forms and tiling. The direction, the scale, the strides
 * and the number of lines are its arguments, and so is the length that a convolution stands for. */
#include "ops/fft/launch.h"

#include <string.h>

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

/* The macros that shape a pass's kernel. */
#define SETTINGS(X)                                                                  \
    X(BITS, 4 * ct_dtype_size(job->plan->dtype))                                     \
    X(WIDE, needs_wide_positions(job))                                               \
    X(DENSE, job->input->layout.shape[2] == 1 && job->input->layout.strides[1] == 1) \
    X(WHOLE, pass->parts == 1)                                                       \
    X(PADS, job->pads)                                                               \
    X(READS, pass->reads)                                                            \
    X(WRITES, pass->writes)                                                          \
    X(CHIRPS_INPUT, pass->chirps_input)                                              \
    X(CONVOLVES, pass->convolves)                                                    \
    X(CHIRPS_OUTPUT, pass->chirps_output)                                            \
    X(LENGTH, pass->length)                                                          \
    X(STAGES, pass->stage_count)                                                     \
    X(RADIX_0, pass->radices[0])                                                     \
    X(RADIX_1, pass->radices[1])                                                     \
    X(RADIX_2, pass->radices[2])                                                     \
    X(RADIX_3, pass->radices[3])                                                     \
    X(RADIX_4, pass->radices[4])                                                     \
    X(RADIX_5, pass->radices[5])                                                     \
    X(RADIX_6, pass->radices[6])                                                     \
    X(LINES, pass->lines)                                                            \
    X(PITCH, pass->pitch)                                                            \
    X(GROUP, pass->group)                                                            \
    X(FIRST_ACROSS, pass->first_across)                                              \
    X(LAST_ACROSS, pass->last_across)                                                \
    X(STAGED, pass->is_staged)

#define NAME(name, value) #name,
static const char *const setting_names[] = {SETTINGS(NAME)};
#undef NAME

/* All that a kernel's text depends on. The attachments' code is left off if there are none. */
typedef struct {
    const char *source; /* which sets it apart from the keys of other kernels */
    int64_t settings[CT_COUNT(setting_names)];
    ct_attachment_code prologue, epilogue;
} kernel_key;

typedef struct {
    kernel_key key;
    const ct_fft_job *job;
} subject;

static void write_source(const void *data, ct_text *text) {
    const subject *of = data;
    ct_attachment_write(of->job->prologue, of->job->epilogue, text);
    for (size_t i = 0; i < CT_COUNT(setting_names); i++)
        ct_text_printf(text, "#define %s %d\n", setting_names[i], (int)of->key.settings[i]);
    ct_text_append(text, of->key.source);
}

static ct_status get_kernel(ct_device *device, const ct_fft_job *job, ct_kernel **out) {
    const ct_fft_pass *pass = &job->pass;
#define VALUE(name, value) value,
    subject of = {{.source = ct_cl_fft_pass, .settings = {SETTINGS(VALUE)}}, job};
#undef VALUE
    if (job->prologue)
        of.key.prologue = job->prologue->code;
    if (job->epilogue)
        of.key.epilogue = job->epilogue->code;
    size_t size = job->prologue || job->epilogue ? sizeof of.key : offsetof(kernel_key, prologue);
    ct_kernel_entry *entry = ct_kernel_find(device, &of.key, size);
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    return ct_kernel_obtain(device, entry,
                            &(ct_kernel_recipe){"fft_pass", write_source, .subject = &of}, 0, out);
}

/* List the arguments of the input or the output, and add its bytes to the launch's. */
static int list_side(const ct_array *array, const ct_attachment *attachment, ct_argument *arguments,
                     int64_t *bytes) {
    *bytes += attachment ? ct_attachment_bytes(attachment) : ct_array_bytes(array);
    if (attachment)
        return ct_attachment_arguments(attachment, arguments);
    *arguments = CT_ARGUMENT_BUFFER(array->buffer);
    return 1;
}

/* A compiler may allow a kernel fewer items than the device does. */
static ct_status get_fitting_kernel(ct_device *device, ct_fft_job *job, ct_kernel **out) {
    CT_TRY(get_kernel(device, job, out));
    while (ct_kernel_max_group_size(*out) < job->pass.group) {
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
    ct_argument common[] = {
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
    ct_argument arguments[CT_ATTACHMENT_ARGUMENTS + CT_ATTACHMENT_ARGUMENTS + CT_COUNT(common)];
    int64_t bytes = 0;
    int count = list_side(job->input, job->prologue, arguments, &bytes);
    count += list_side(job->output, job->epilogue, arguments + count, &bytes);
    memcpy(arguments + count, common, sizeof common);
    return ct_kernel_launch(device, kernel,
                            &(ct_launch){
                                .arguments = arguments,
                                .argument_count = count + (int)CT_COUNT(common),
                                .global = {ct_divide_up(lines, pass->lines) * pass->group},
                                .local = {pass->group},
                                .label = "fft",
                                .bytes = bytes,
                                .operations = 5 * lines * pass->length * ct_log2_up(pass->length) *
                                              (1 + pass->convolves),
                            });
}
