/* The tables that were used last. They take at most a sixteenth of their device's memory. */
#pragma once

#include "ops/fft/tables.h"

/* A reference that the caller owns, or NULL. Never unlocks. */
ct_buffer *ct_fft_table_find(const ct_device *device, const ct_fft_table *table);

/* Retain `buffer` as this table, if there is room after older ones have gone. Never unlocks. */
void ct_fft_table_keep(ct_device *device, const ct_fft_table *table, ct_buffer *buffer);
