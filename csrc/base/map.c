#include "base/map.h"

#include <stdlib.h>
#include <string.h>

typedef struct ct_map_entry {
    struct ct_map_entry *next;
    uint64_t hash;
    size_t key_size;
    const char *key;      /* stored after the record */
    max_align_t record[]; /* the caller's bytes */
} entry;

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

uint64_t ct_hash(const void *data, size_t size, uint64_t seed) {
    const char *bytes = data;
    uint64_t hash = mix(seed, size), word = 0;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash, word);
    }
    word = 0;
    memcpy(&word, bytes, size);
    return mix(mix(hash, word), 0);
}

static void link_entry(ct_map *map, entry *item) {
    entry **bucket = &map->buckets[item->hash & (map->bucket_count - 1)];
    item->next = *bucket;
    *bucket = item;
}

static bool grow(ct_map *map) {
    ct_map grown = {.bucket_count = map->bucket_count ? 2 * map->bucket_count : 64,
                    .count = map->count};
    grown.buckets = calloc(grown.bucket_count, sizeof(entry *));
    if (!grown.buckets)
        return false;
    for (size_t i = 0; i < map->bucket_count; i++)
        for (entry *item = map->buckets[i], *next = NULL; item; item = next) {
            next = item->next;
            link_entry(&grown, item);
        }
    free(map->buckets);
    *map = grown;
    return true;
}

void *ct_map_find(const ct_map *map, const void *key, size_t key_size) {
    if (!map->count)
        return NULL;
    uint64_t hash = ct_hash(key, key_size, 0);
    for (entry *item = map->buckets[hash & (map->bucket_count - 1)]; item; item = item->next)
        if (item->hash == hash && item->key_size == key_size && !memcmp(item->key, key, key_size))
            return item->record;
    return NULL;
}

void *ct_map_insert(ct_map *map, const void *key, size_t key_size, size_t record_size) {
    void *found = ct_map_find(map, key, key_size);
    if (found)
        return found;
    if (map->count == map->bucket_count && !grow(map))
        return NULL;
    entry *item = calloc(1, sizeof *item + record_size + key_size);
    if (!item)
        return NULL;
    item->hash = ct_hash(key, key_size, 0);
    item->key_size = key_size;
    item->key = memcpy((char *)item->record + record_size, key, key_size);
    link_entry(map, item);
    map->count++;
    return item->record;
}

void ct_map_clear(ct_map *map, void (*destroy)(void *record)) {
    for (size_t i = 0; i < map->bucket_count; i++)
        for (entry *item = map->buckets[i], *next = NULL; item; item = next) {
            next = item->next;
            if (destroy)
                destroy(item->record);
            free(item);
        }
    free(map->buckets);
    *map = (ct_map){0};
}
