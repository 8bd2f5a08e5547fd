/* Bytes kept on disk under a key. Any trouble is only a miss. Private to the runtime. */
#pragma once

#include "base/common.h"

/* The cache's folder, made if need be, as a descriptor for the caller to close; -1 if it is turned
 * off, out of reach, or open to other users. Reads the environment, so it needs the lock. */
int ct_disk_cache_open(void);

/* Whether there seems to be an entry, without reading it. Needs no lock. */
bool ct_disk_cache_has(int folder, const char *key);

/* The bytes under `key`, for the caller to free, or NULL. Needs no lock. */
unsigned char *ct_disk_cache_load(int folder, const char *key, size_t *size);

/* Needs no lock. */
void ct_disk_cache_store(int folder, const char *key, const unsigned char *data, size_t size);
