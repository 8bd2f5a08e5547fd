/* The interpreter kernel, which runs any small program without a compile of its own. */
#pragma once

#include "base/text.h"
#include "fusion/dispatch.h"

enum {
    CT_INTERPRETER_BUFFERS = 24,
    /* Those passed by value. With the buffers, they are within the 1024 bytes that OpenCL promises.
     */
    CT_INTERPRETER_BLOCK_WORDS = 192,
    CT_INTERPRETER_WORDS = 1536,
};

/* The second has all the arithmetic, and takes twice as long to compile. */
typedef enum { CT_EDITION_REAL, CT_EDITION_COMPLEX } ct_edition;

ct_edition ct_interpreter_edition(const ct_program *program);

/* Append the program's code to the dispatch's words. False if it needs a generated kernel: it has
 * 64-bit positions or a user's function, or is too large for the registers or the words. */
bool ct_interpreter_encode(const ct_program *program, ct_dispatch *dispatch);

/* Append the source of the kernel `fused`. It takes CT_INTERPRETER_BUFFERS buffers, a buffer with
 * the words in case they do not fit in the block, the block, and local memory for all of those. */
void ct_interpreter_write(const ct_device_info *device, ct_edition edition, ct_text *text);
