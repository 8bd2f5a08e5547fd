/* What the core asks of the program that embeds it.
 *
 * One lock, that program's, guards the whole core. The core lets go of it only to compile or to
 * wait, in the functions documented as "Unlocks". Any other thread may then change any object, so
 * the caller of such a function holds a reference to all that it uses afterwards. */
#pragma once

#include "base/common.h"

typedef struct {
    void *(*unlock)(void);
    void (*lock)(void *token);
    /* With the lock held: whether to abandon a wait. May run other code, as unlocking does. */
    bool (*interrupted)(void);
    /* With the lock held: tell the user. May run other code, as unlocking does. */
    void (*warn)(const char *message);
    /* The caller's settings: whether operations go on the tape, and whether float32 products may
     * round their operands to tf32. */
    bool (*is_recording)(void);
    bool (*allows_tf32)(void);
} ct_hook_table;

/* Does nothing until the embedding program fills it in. */
extern ct_hook_table ct_hooks;
