/* Each instruction gets its level from its operands, and then its phases from its users. */
#include "fusion/schedule.h"

/* Have `phase` compute the instruction and all beneath it, except what an earlier one can keep. */
static void require(ct_schedule *s, int i, int phase) {
    ct_lifetime *lifetime = &s->of[i];
    if (!lifetime->varies || lifetime->phases >> phase & 1)
        return;
    if (lifetime->phases && s->dispatch->variant.kept_steps) {
        lifetime->in_struct = true;
        return;
    }
    lifetime->phases |= 1U << phase;
    for (int k = 0; k < ct_schedule_at(s, i)->count; k++)
        require(s, ct_schedule_at(s, i)->operands[k], phase);
}

static void choose_levels(ct_schedule *s) {
    for (int i = 0, last = 0; i < s->program->size.instructions; i++) {
        const ct_instruction *instruction = ct_schedule_at(s, i);
        ct_lifetime lifetime = {.varies = ct_schedule_mode(s, i) & CT_MODE_VARIES};
        for (int k = 0; k < instruction->count; k++) {
            lifetime.varies |= s->of[instruction->operands[k]].varies;
            lifetime.level = (int)ct_max(lifetime.level, s->of[instruction->operands[k]].level);
        }
        if (instruction->code == CT_CODE_REDUCE) {
            s->reductions[last++] = i;
            lifetime = (ct_lifetime){.level = last};
        } else if (ct_instruction_writes(instruction)) {
            lifetime.varies |= !s->program->size.reductions;
            lifetime.level = s->program->size.reductions;
            s->staged_store = ct_schedule_mode(s, i) & CT_MODE_STAGED ? i : s->staged_store;
        }
        lifetime.in_struct = !lifetime.varies || instruction->code == CT_CODE_LOAD;
        s->of[i] = lifetime;
    }
}

static void choose_phases(ct_schedule *s) {
    int last = s->program->size.reductions;
    s->phase_count = last;
    for (int phase = 0; phase < last; phase++)
        require(s, ct_schedule_at(s, s->reductions[phase])->operands[0], phase);
    /* A store joins the first phase that has its value anyway, or else one more at the end. */
    for (int i = 0; i < s->program->size.instructions; i++) {
        const ct_instruction *instruction = ct_schedule_at(s, i);
        if (!ct_instruction_writes(instruction) || !s->of[i].varies)
            continue;
        unsigned phases = instruction->count == 1 ? s->of[instruction->operands[0]].phases : 0;
        int phase = __builtin_ctz(phases | 1U << last);
        s->phase_count = (int)ct_max(s->phase_count, phase + 1);
        require(s, i, phase);
    }
}

void ct_schedule_make(const ct_program *program, const ct_dispatch *dispatch, ct_schedule *out) {
    *out = (ct_schedule){.program = program, .dispatch = dispatch};
    choose_levels(out);
    choose_phases(out);
}
