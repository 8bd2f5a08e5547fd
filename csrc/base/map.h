/* A hash map from byte strings, compared in full, to zeroed records that never move. */
#pragma once

#include "base/common.h"

/* Starts zeroed. */
typedef struct {
    struct ct_map_entry **buckets;
    size_t bucket_count, count;
} ct_map;

/* The record under `key`, or NULL. */
void *ct_map_find(const ct_map *map, const void *key, size_t key_size);

/* The record under `key`, made of `record_size` zero bytes if new. NULL without memory. */
void *ct_map_insert(ct_map *map, const void *key, size_t key_size, size_t record_size);

/* Empty the map, first handing each record to `destroy` unless that is NULL. */
void ct_map_clear(ct_map *map, void (*destroy)(void *record));

/* A fast 64-bit hash; not meant to resist an adversary. */
uint64_t ct_hash(const void *data, size_t size, uint64_t seed);
