/* Bytes kept on disk under a key. Any trouble is only a miss. Private to the runtime. */
#pragma once

#include "base/system.h"

/* The cache's folder, made if need be, for the caller to close; NULL if it is turned
 * off, out of reach, or open to other users. Reads the environment, so it needs the lock. */
ct_folder *ct_disk_cache_open(void);

/* Whether there seems to be an entry, without reading it. Needs no lock. */
bool ct_disk_cache_has(const ct_folder *folder, const char *key);

/* The bytes under `key`, for the caller to free, or NULL. Needs no lock. */
unsigned char *ct_disk_cache_load(const ct_folder *folder, const char *key, size_t *size);

/* Needs no lock. */
void ct_disk_cache_store(const ct_folder *folder, const char *key, const unsigned char *data,
                         size_t size);
