#include "fusion/fused.h"

#include <string.h>

#include "base/clock.h"
#include "fusion/generator.h"
#include "fusion/host/host.h"
#include "fusion/interpreter.h"
#include "runtime/profile.h"
#include "runtime/transfer.h"

typedef struct {
    int64_t group_size;
    ct_variant variant;
    ct_instruction instructions[CT_MAX_INSTRUCTIONS];
} program_key;

enum {
    /* In nanoseconds. */
    GPU_LOSS = 4000,         /* that a GPU's interpreter adds to a short launch */
    CPU_COMPILE = 400000000, /* that a CPU's driver takes over a generated kernel */
};

/* The entry of the kernel that would be generated for the program; this plans its dispatch. */
static ct_kernel_entry *find_entry(ct_device *device, const ct_device_info *info,
                                   const ct_program *program, ct_dispatch *dispatch) {
    program_key key;
    size_t size = (size_t)program->size.instructions * sizeof(ct_instruction);
    ct_dispatch_plan(info, program, true, dispatch);
    key.group_size = dispatch->group_size;
    key.variant = dispatch->variant;
    memcpy(key.instructions, program->instructions, size);
    return ct_kernel_find(device, &key, offsetof(program_key, instructions) + size);
}

static bool rounds_alike(const ct_device *device, const ct_program *program) {
    for (int i = 0; i < program->size.instructions && !device->info.rounds_exactly; i++)
        if (!ct_device_rounds_like_host(device, program->instructions[i].dtype))
            return false;
    return true;
}

static void decide(const ct_device *device, const ct_program *program, int64_t read_bytes,
                   ct_fused *out) {
    ct_job *job = &out->job;
    *job = (ct_job){.host_time = device->info.uses_host ? ct_host_time(program) : -1,
                    .launches = 1,
                    .inputs = out->inputs,
                    .target = program->target,
                    .read_bytes = read_bytes,
                    .rounds_alike = rounds_alike(device, program)};
    for (int slot = 0; slot < program->size.accesses; slot++)
        if (program->accesses[slot].buffer)
            out->inputs[job->input_count++] = program->accesses[slot].buffer;
    out->decision = ct_residency_decide(device, job);
}

/* The interpreter takes seconds to compile, so it serves only where the host is turned off. There a
 * large program is worth a compile of its own at once, and a small one when it has lost about as
 * much time as that takes. A GPU gets there sooner, as its loops of small launches are long ones.
 */
static bool prefers_interpreter(const ct_device_info *device, const ct_program *program,
                                const ct_kernel_entry *entry) {
    if (device->jit != CT_JIT_AUTO || device->uses_host || entry->kernel)
        return device->jit == CT_JIT_NEVER;
    bool cpu = device->kind == CT_DEVICE_CPU;
    int64_t total_size = program->size.reductions ? program->strategy.total_size : 0;
    return entry->lost < (cpu ? CPU_COMPILE : 64 * GPU_LOSS) &&
           ct_max(ct_program_points(program), total_size) < (cpu ? 1 << 20 : 1 << 18);
}

static int64_t time_lost_interpreting(const ct_device_info *device, const ct_program *program) {
    if (device->kind == CT_DEVICE_CPU)
        return ct_program_points(program) * program->size.instructions / 2;
    int64_t in_turn =
        program->size.reductions ? program->strategy.chunk >> program->strategy.team_shift : 0;
    return GPU_LOSS * ct_max(in_turn / 16, 1);
}

/* If so, `dispatch` is now the interpreter's. */
static bool takes_interpreter(const ct_device_info *device, const ct_program *program,
                              const ct_kernel_entry *entry, ct_dispatch *dispatch) {
    if (!prefers_interpreter(device, program, entry))
        return false;
    ct_dispatch_plan(device, program, false, dispatch);
    if (ct_interpreter_encode(program, dispatch))
        return true;
    ct_dispatch_plan(device, program, true, dispatch);
    return false;
}

/* What a kernel's source is written from. */
typedef struct {
    const ct_device_info *device;
    const ct_program *program;
    const ct_dispatch *dispatch;
} subject;

static void write_interpreter(const void *data, ct_text *text) {
    const subject *of = data;
    ct_interpreter_write(of->device, ct_interpreter_edition(of->program), text);
}

static void write_generated(const void *data, ct_text *text) {
    const subject *of = data;
    ct_generator_write(of->device, of->program, of->dispatch, text);
}

static ct_idle_launch idle_launch(const ct_device_info *device, const ct_program *program,
                                  const ct_dispatch *dispatch) {
    if (!device->cpu_kernels)
        return (ct_idle_launch){0};
    bool spills = ct_generator_spills(device, program, dispatch);
    size_t bytes = (size_t)dispatch->word_count * (dispatch->variant.wide ? 8 : 4);
    return (ct_idle_launch){"fused", program->size.accesses + spills, spills ? 0 : bytes};
}

/* Leaves `out->kernel` NULL if it had to ask for the kernel, which may unlock. */
static ct_status find_kernel(ct_device *device, const ct_device_info *info,
                             const ct_program *program, ct_fused *out) {
    ct_kernel_entry *entry = find_entry(device, info, program, &out->dispatch);
    ct_kernel_recipe recipe = {"fused", write_generated,
                               .subject = &(subject){info, program, &out->dispatch}};
    out->tier = CT_TIER_GENERATED;
    if (entry && takes_interpreter(info, program, entry, &out->dispatch)) {
        entry->lost += time_lost_interpreting(info, program);
        out->tier = CT_TIER_INTERPRETER;
        recipe.write = write_interpreter;
        int key[] = {ct_interpreter_edition(program), out->dispatch.group_size};
        entry = ct_kernel_find(device, key, sizeof key);
    }
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    bool is_ready = entry->kernel;
    if (!is_ready && out->tier == CT_TIER_GENERATED)
        recipe.warm_up = idle_launch(info, program, &out->dispatch);
    ct_status status =
        ct_kernel_obtain(device, entry, &recipe, out->decision.fallback_loss, &out->kernel);
    out->kernel = is_ready ? out->kernel : NULL;
    return status;
}

/* A kernel that allows fewer work-items than it was written for is written again, as if the device
 * allowed no more. */
static ct_status find_fitting_kernel(ct_device *device, const ct_program *program, ct_fused *out) {
    CT_TRY(find_kernel(device, &device->info, program, out));
    while (out->kernel && ct_kernel_max_group_size(out->kernel) < out->dispatch.group_size) {
        ct_device_info narrowed = device->info;
        narrowed.max_group_size = ct_kernel_max_group_size(out->kernel);
        if (narrowed.max_group_size < ct_kernel_lanes(&narrowed))
            break; /* and the launch says why */
        CT_TRY(find_kernel(device, &narrowed, program, out));
    }
    return CT_OK;
}

ct_status ct_fused_prepare(ct_device *device, const ct_program *program, int64_t read_bytes,
                           ct_fused *out, bool *ready) {
    decide(device, program, read_bytes, out);
    if (!out->decision.on_host) {
        ct_status status = find_fitting_kernel(device, program, out);
        *ready = status == CT_OK && out->kernel;
        if (status != CT_DEFERRED)
            return status;
    }
    out->tier = CT_TIER_HOST;
    *ready = ct_residency_is_on_host(&out->job);
    return *ready ? CT_OK : ct_residency_fetch(&out->job);
}

ct_tier ct_fused_predict(ct_device *device, const ct_program *program) {
    ct_fused fused;
    decide(device, program, 0, &fused);
    if (fused.decision.on_host)
        return CT_TIER_HOST;
    const ct_kernel_entry *entry = find_entry(device, &device->info, program, &fused.dispatch);
    return entry && takes_interpreter(&device->info, program, entry, &fused.dispatch)
               ? CT_TIER_INTERPRETER
               : CT_TIER_GENERATED;
}

static const char *template_name(const ct_program *program, const ct_variant *variant) {
    if (variant->form != CT_FORM_ROWS)
        return variant->form == CT_FORM_TILED ? "tiled map" : "map";
    if (program->strategy.splits > 1)
        return "partial reduce";
    bool revisits = program->size.reductions > 1;
    for (int i = 0; i < program->size.instructions; i++)
        revisits |= ct_instruction_writes(&program->instructions[i]) &&
                    variant->modes[program->instructions[i].slot] & CT_MODE_VARIES;
    return revisits ? "row program" : "reduce";
}

void ct_fused_describe(const ct_device *device, const ct_program *program, ct_tier tier,
                       ct_text *text) {
    int named = 0;
    ct_dispatch dispatch;
    ct_dispatch_plan(&device->info, program, tier == CT_TIER_GENERATED, &dispatch);
    ct_text_append(text, template_name(program, &dispatch.variant));
    for (int i = 0; i < program->size.instructions; i++) {
        const char *name = ct_instruction_name(&program->instructions[i]);
        if (name)
            ct_text_printf(text, "%s%s", named++ ? ", " : ": ", name);
    }
    ct_text_append(text, named ? "" : ": copy");
}

/* The additions that one point's ops are worth. Most GPUs are far slower in float64, and a user's
 * function is taken to be as costly as `pow`. */
static double weigh_point(const ct_program *program) {
    int64_t weight = 0;
    for (int i = 0; i < program->size.instructions; i++) {
        const ct_instruction *instruction = &program->instructions[i];
        int64_t cost = instruction->code == CT_CODE_APPLY    ? ct_ops[instruction->op].cost
                       : instruction->code == CT_CODE_CUSTOM ? ct_ops[CT_OP_POW].cost
                                                             : 0;
        weight += cost * ct_max(ct_dtype_size(instruction->dtype) / 2 - 1, 1);
    }
    return (double)weight;
}

static ct_status launch_with(ct_device *device, const ct_program *program, const ct_fused *fused,
                             const ct_argument *arguments, int count) {
    const ct_dispatch *dispatch = &fused->dispatch;
    size_t group = (size_t)dispatch->group_size;
    ct_text label = {0};
    if (ct_profile_is_active(device))
        ct_fused_describe(device, program, fused->tier, &label);
    ct_launch launch = {
        .arguments = arguments,
        .argument_count = count,
        .global = {(size_t)dispatch->groups[0] * group, (size_t)dispatch->groups[1]},
        .local = {group, 1},
        .label = label.data ? label.data : "fused",
        .bytes = dispatch->bytes,
        .operations = ct_program_points(program) * program->size.instructions,
    };
    if (device->info.launch_microseconds)
        launch.hidden_operations = (double)ct_program_points(program) * weigh_point(program);
    ct_status status = ct_kernel_launch(device, fused->kernel, &launch);
    ct_text_free(&label);
    return status;
}

/* A dispatch's words, as wide as the kernel's positions. */
typedef struct {
    const void *data;
    size_t size;
    ct_buffer *spilled; /* a copy of them, if they are too many to pass by value */
} words;

static ct_status launch_generated(ct_device *device, const ct_program *program,
                                  const ct_fused *fused, const words *w) {
    ct_argument arguments[CT_MAX_ACCESSES + 1];
    int count = program->size.accesses;
    for (int slot = 0; slot < count; slot++)
        arguments[slot] = CT_ARGUMENT_BUFFER(program->accesses[slot].buffer);
    arguments[count++] = w->spilled ? CT_ARGUMENT_BUFFER(w->spilled)
                                    : (ct_argument){.data = w->data, .size = w->size};
    return launch_with(device, program, fused, arguments, count);
}

static ct_status launch_interpreted(ct_device *device, const ct_program *program,
                                    const ct_fused *fused, const words *w) {
    ct_argument arguments[CT_INTERPRETER_BUFFERS + 3];
    int32_t block[CT_INTERPRETER_BLOCK_WORDS] = {0};
    memcpy(block, w->data, w->spilled ? sizeof block : w->size);
    int count = 0;
    for (; count < CT_INTERPRETER_BUFFERS; count++)
        arguments[count] = CT_ARGUMENT_BUFFER(
            count < program->size.accesses ? program->accesses[count].buffer : NULL);
    arguments[count++] = CT_ARGUMENT_BUFFER(w->spilled);
    arguments[count++] = (ct_argument){.data = block, .size = sizeof block};
    arguments[count++] = (ct_argument){.size = CT_INTERPRETER_BUFFERS * sizeof(int64_t) +
                                               CT_INTERPRETER_WORDS * sizeof(int32_t)};
    return launch_with(device, program, fused, arguments, count);
}

static ct_status launch(ct_device *device, const ct_program *program, const ct_fused *fused) {
    const ct_dispatch *dispatch = &fused->dispatch;
    bool generated = fused->tier == CT_TIER_GENERATED;
    words w = {dispatch->words, (size_t)dispatch->word_count * sizeof(int64_t), NULL};
    int32_t narrow[CT_MAX_WORDS];
    if (!dispatch->variant.wide) {
        for (int i = 0; i < dispatch->word_count; i++)
            narrow[i] = (int32_t)dispatch->words[i];
        narrow[CT_WORD_TOTAL] = dispatch->word_count;
        w.data = narrow;
        w.size /= 2;
    }
    if (generated ? ct_generator_spills(&device->info, program, dispatch)
                  : dispatch->word_count > CT_INTERPRETER_BLOCK_WORDS)
        CT_TRY(ct_buffer_from_bytes(device, w.data, (int64_t)w.size, &w.spilled));
    ct_status status =
        (generated ? launch_generated : launch_interpreted)(device, program, fused, &w);
    ct_buffer_release(w.spilled);
    return status;
}

static void profile_on_host(ct_device *device, const ct_program *program) {
    int64_t start = ct_clock_now(), bytes = 0;
    ct_host_run(&device->info, program);
    int64_t time = ct_clock_now() - start;
    for (int i = 0; i < program->size.instructions; i++)
        bytes += ct_program_traffic(program, &program->instructions[i]);
    ct_text label = {0};
    ct_fused_describe(device, program, CT_TIER_HOST, &label);
    ct_profile_add_host_run(device, label.data ? label.data : "fused", bytes,
                            ct_program_points(program) * program->size.instructions, time);
    ct_text_free(&label);
}

static ct_status run_on_host(ct_device *device, const ct_program *program) {
    for (int slot = 0; slot < program->size.accesses; slot++) {
        ct_buffer *buffer = program->accesses[slot].buffer;
        if (buffer && !buffer->data)
            CT_TRY(ct_buffer_start_on_host(buffer));
    }
    device->stats.host_runs++;
    if (ct_profile_is_active(device))
        profile_on_host(device, program);
    else
        ct_host_run(&device->info, program);
    return CT_OK;
}

ct_status ct_fused_run(ct_device *device, const ct_program *program, const ct_fused *fused) {
    bool on_host = fused->tier == CT_TIER_HOST;
    CT_TRY(on_host ? run_on_host(device, program) : launch(device, program, fused));
    if (program->target)
        (on_host ? ct_buffer_note_host_write : ct_buffer_note_device_write)(program->target);
    for (int slot = 0; slot < program->size.accesses; slot++)
        if (program->accesses[slot].buffer)
            ct_residency_charge(&fused->decision, on_host, program->accesses[slot].buffer);
    return CT_OK;
}
