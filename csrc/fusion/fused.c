#include "fusion/fused.h"

#include <string.h>

#include "fusion/generator.h"
#include "fusion/interpreter.h"
#include "runtime/profile.h"
#include "runtime/transfer.h"

/* What a device remembers of a program's structure, or of an edition of the interpreter. */
typedef struct {
    ct_kernel *kernel;
    int64_t interpreted; /* nanoseconds, roughly, that a generated kernel would have saved */
} record;

typedef struct {
    ct_variant variant;
    ct_instruction instructions[CT_MAX_INSTRUCTIONS];
} program_key;

enum {
    MAX_RECORDS = 1 << 16,
    /* In nanoseconds. */
    GPU_LOSS = 4000,         /* that a GPU's interpreter adds to a short launch */
    CPU_COMPILE = 400000000, /* that a CPU's driver takes over a generated kernel */
};

static size_t make_key(const ct_program *program, const ct_dispatch *dispatch, program_key *key) {
    size_t size = (size_t)program->size.instructions * sizeof(ct_instruction);
    key->variant = dispatch->variant;
    memcpy(key->instructions, program->instructions, size);
    return offsetof(program_key, instructions) + size;
}

/* A large program is worth a compile at once, and a small one when it has lost about as much time
 * as a compile takes. A GPU gets there sooner, as its loops of small launches are long ones. */
static bool is_worth_compiling(const ct_device_info *device, const ct_program *program,
                               const record *known) {
    if (device->jit != CT_JIT_AUTO)
        return device->jit == CT_JIT_ALWAYS;
    bool cpu = device->kind == CT_DEVICE_CPU;
    int64_t behind = program->size.reductions ? program->strategy.behind : 0;
    return (known &&
            (known->kernel || known->interpreted >= (cpu ? CPU_COMPILE : 64 * GPU_LOSS))) ||
           ct_max(ct_program_points(program), behind) >= (cpu ? 1 << 20 : 1 << 18);
}

static int64_t time_lost(const ct_device_info *device, const ct_program *program) {
    if (device->kind == CT_DEVICE_CPU)
        return ct_program_points(program) * program->size.instructions / 2;
    int64_t in_turn =
        program->size.reductions ? program->strategy.chunk >> program->strategy.team_shift : 0;
    return GPU_LOSS * ct_max(in_turn / 16, 1);
}

static ct_status compile(ct_device *device, ct_text *source, const void *key, size_t key_size) {
    ct_kernel *kernel = NULL;
    ct_status status = ct_text_status(source);
    if (status == CT_OK)
        status = ct_kernel_build(device, "fused", source->data, &kernel);
    ct_text_free(source);
    CT_TRY(status);
    record *entry = ct_map_insert(&device->programs, key, key_size, sizeof(record));
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    entry->kernel = kernel;
    return CT_OK;
}

static ct_status find_interpreter(ct_device *device, const ct_program *program, ct_fused *out) {
    uint8_t edition = (uint8_t)ct_interpreter_edition(program);
    const record *entry = ct_map_find(&device->programs, &edition, sizeof edition);
    if (!entry && edition == CT_EDITION_SINGLE)
        entry = ct_map_find(&device->programs, &(uint8_t){CT_EDITION_DOUBLE}, sizeof edition);
    if (entry) {
        out->kernel = entry->kernel;
        return CT_OK;
    }
    ct_text source = {0};
    ct_interpreter_write(&device->info, edition, &source);
    return compile(device, &source, &edition, sizeof edition);
}

ct_status ct_fused_prepare(ct_device *device, const ct_program *program, ct_fused *out) {
    /* Programs that are never seen twice would otherwise pile up. */
    if (device->programs.count > MAX_RECORDS)
        ct_map_clear(&device->programs, NULL);
    program_key key;
    ct_dispatch_plan(&device->info, program, true, &out->dispatch);
    size_t key_size = make_key(program, &out->dispatch, &key);
    record *entry = ct_map_insert(&device->programs, &key, key_size, sizeof(record));
    if (!entry)
        return CT_FAIL_HOST_MEMORY();
    out->kernel = entry->kernel;
    out->generated = true;
    if (out->kernel)
        return CT_OK;

    if (!is_worth_compiling(&device->info, program, entry)) {
        ct_dispatch_plan(&device->info, program, false, &out->dispatch);
        if (ct_interpreter_encode(program, &out->dispatch)) {
            entry->interpreted += time_lost(&device->info, program);
            out->generated = false;
            return find_interpreter(device, program, out);
        }
        ct_dispatch_plan(&device->info, program, true, &out->dispatch);
    }
    ct_text source = {0};
    ct_generator_write(&device->info, program, &out->dispatch, &source);
    return compile(device, &source, &key, key_size);
}

bool ct_fused_would_generate(ct_device *device, const ct_program *program) {
    ct_dispatch dispatch;
    program_key key;
    ct_dispatch_plan(&device->info, program, true, &dispatch);
    size_t key_size = make_key(program, &dispatch, &key);
    if (is_worth_compiling(&device->info, program, ct_map_find(&device->programs, &key, key_size)))
        return true;
    ct_dispatch_plan(&device->info, program, false, &dispatch);
    return !ct_interpreter_encode(program, &dispatch);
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

void ct_fused_describe(const ct_program *program, const ct_dispatch *dispatch, ct_text *text) {
    int named = 0;
    ct_text_append(text, template_name(program, &dispatch->variant));
    for (int i = 0; i < program->size.instructions; i++) {
        const char *name = ct_instruction_name(&program->instructions[i]);
        if (name)
            ct_text_printf(text, "%s%s", named++ ? ", " : ": ", name);
    }
    ct_text_append(text, named ? "" : ": copy");
}

static ct_status launch_with(ct_device *device, const ct_program *program, const ct_fused *fused,
                             const ct_argument *arguments, int count) {
    const ct_dispatch *dispatch = &fused->dispatch;
    size_t group = (size_t)ct_kernel_group(&device->info);
    ct_text label = {0};
    if (ct_profile_is_active(device))
        ct_fused_describe(program, dispatch, &label);
    ct_launch launch = {
        .arguments = arguments,
        .argument_count = count,
        .global = {(size_t)dispatch->groups[0] * group, (size_t)dispatch->groups[1]},
        .local = {group, 1},
        .label = label.data ? label.data : "fused",
        .bytes = dispatch->bytes,
        .operations = ct_program_points(program) * program->size.instructions,
    };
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
    ct_argument arguments[CT_MAX_ACCESSES + 3];
    int32_t block[CT_INTERPRETER_BLOCK_WORDS] = {0};
    memcpy(block, w->data, w->spilled ? sizeof block : w->size);
    int count = 0;
    for (; count < CT_MAX_ACCESSES; count++)
        arguments[count] = CT_ARGUMENT_BUFFER(
            count < program->size.accesses ? program->accesses[count].buffer : NULL);
    arguments[count++] = CT_ARGUMENT_BUFFER(w->spilled);
    arguments[count++] = (ct_argument){.data = block, .size = sizeof block};
    arguments[count++] =
        (ct_argument){.size = CT_MAX_ACCESSES * sizeof(int64_t) + CT_MAX_WORDS * sizeof(int32_t)};
    return launch_with(device, program, fused, arguments, count);
}

ct_status ct_fused_launch(ct_device *device, const ct_program *program, const ct_fused *fused) {
    const ct_dispatch *dispatch = &fused->dispatch;
    words w = {dispatch->words, (size_t)dispatch->word_count * sizeof(int64_t), NULL};
    int32_t narrow[CT_MAX_WORDS];
    if (!dispatch->variant.wide) {
        for (int i = 0; i < dispatch->word_count; i++)
            narrow[i] = (int32_t)dispatch->words[i];
        narrow[CT_WORD_TOTAL] = dispatch->word_count;
        w.data = narrow;
        w.size /= 2;
    }
    if (fused->generated ? ct_generator_spills(&device->info, program, dispatch)
                         : dispatch->word_count > CT_INTERPRETER_BLOCK_WORDS)
        CT_TRY(ct_buffer_from_bytes(device, w.data, (int64_t)w.size, &w.spilled));
    ct_status status =
        (fused->generated ? launch_generated : launch_interpreted)(device, program, fused, &w);
    ct_buffer_release(w.spilled);
    return status;
}
