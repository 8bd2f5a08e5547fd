#include "base/hooks.h"

static void *unlock_nothing(void) { return NULL; }
static void lock_nothing(void *token) { (void)token; }
static bool never(void) { return false; }
static void stay_silent(const char *message) { (void)message; }

ct_hook_table ct_hooks = {unlock_nothing, lock_nothing, never, stay_silent, never, never};
