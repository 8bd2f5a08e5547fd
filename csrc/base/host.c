#include "base/host.h"

static void *unlock_nothing(void) { return NULL; }
static void lock_nothing(void *token) { (void)token; }
static bool never(void) { return false; }
static void stay_silent(const char *message) { (void)message; }

ct_host_hooks ct_host = {unlock_nothing, lock_nothing, never, stay_silent, never, never};
