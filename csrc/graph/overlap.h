/* Whether a program may read and write one buffer in the same launch. */
#pragma once

#include "fusion/program.h"

/* False only if no work-item can read what another writes. */
bool ct_accesses_race(const ct_program *program, const ct_instruction *read,
                      const ct_instruction *write);
