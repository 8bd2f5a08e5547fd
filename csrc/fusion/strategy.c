#include "fusion/strategy.h"

/* Rows up to this long are never split, so that any program over them is one launch. */
enum { LONGEST_WHOLE_ROW = 1 << 16 };

/* A launch can be cut only between groups, so a group that took more elements than this might
 * outlast a display's watchdog. It takes a broadcast operand, as in a sum over pairs, or gigabytes.
 */
enum { MOST_PER_GROUP = 1 << 24, MOST_PARTIAL_RESULTS = 1 << 26 };

int ct_kernel_group(const ct_device_info *device) {
    if (device->cpu_kernels)
        return 1;
    return (int)ct_min(ct_power_of_two_up(device->max_group_size + 1) / 2, 256);
}

/* Cut `length` into at most `wanted` chunks of at least `grain`, and a multiple of it. */
static void split(ct_strategy *strategy, int64_t length, int64_t wanted, int64_t grain) {
    strategy->chunk = ct_round_up(ct_divide_up(length, wanted), grain);
    strategy->splits = ct_divide_up(length, strategy->chunk);
}

static void choose_for_cpu(ct_strategy *strategy, int64_t cores, int64_t rows, int64_t length,
                           bool contiguous) {
    strategy->along = length > CT_SEQUENTIAL_LENGTH && (contiguous ? length >= 16 : rows < 8);
    int64_t units = strategy->along ? rows : ct_divide_up(rows, (int64_t)16 * CT_COLUMN_TILE);
    if (strategy->along && length > LONGEST_WHOLE_ROW && (units < cores || !contiguous))
        split(strategy, length, 16 * cores, 1 << 14);
    else if (!strategy->along && units < cores && rows * length > 1 << 18)
        split(strategy, length, 4 * cores, 256);
}

/* Split further, if a group that takes `width` of the rows would run long. */
static void bound_groups(ct_strategy *strategy, int64_t rows, int64_t length, int64_t width,
                         int64_t grain) {
    int64_t wanted = ct_min(ct_divide_up(length, MOST_PER_GROUP / width),
                            MOST_PARTIAL_RESULTS / ct_max(rows, 1));
    if (wanted > strategy->splits)
        split(strategy, length, wanted, grain);
}

static void choose_for_gpu(ct_strategy *strategy, const ct_device_info *device, int64_t rows,
                           int64_t length, bool contiguous) {
    int64_t units = device->compute_units, group = ct_kernel_group(device);
    assert(group > 0);
    int group_shift = ct_log2_up(group);
    strategy->along = contiguous && length > CT_SEQUENTIAL_LENGTH;
    if (strategy->along) {
        /* Four vectors each keeps enough loads in flight, and a row in registers. */
        strategy->team_shift = (int)ct_min(ct_log2_up(ct_divide_up(length, 16)), group_shift);
        strategy->striped = length % 4 && rows > 1;
        if (length > LONGEST_WHOLE_ROW && rows < 16 * units)
            split(strategy, length, ct_divide_up(32 * units, rows), 32 * group);
        bound_groups(strategy, rows, length, 1, 32 * group);
        return;
    }
    /* A warp's width of vectors side by side; the rest of the group goes down the columns. */
    int64_t vectors = ct_divide_up(rows, 4);
    int width_shift = (int)ct_min(ct_log2_up(vectors), ct_log2_up(ct_kernel_warp(device)));
    strategy->team_shift =
        (int)ct_min(group_shift - width_shift, ct_log2_up(ct_divide_up(length, 8)));
    int64_t team = (int64_t)1 << strategy->team_shift, groups = ct_divide_up(vectors * team, group);
    if (groups < 4 * units && length > 64 * team)
        split(strategy, length, ct_max(4 * units / groups, 1), 16 * team);
    bound_groups(strategy, rows, length, 4 * group / team, 16 * team);
}

ct_strategy ct_strategy_choose(const ct_device_info *device, int64_t rows, int64_t length,
                               bool contiguous) {
    ct_strategy strategy = {.splits = 1, .chunk = length};
    if (device->cpu_kernels)
        choose_for_cpu(&strategy, device->compute_units, rows, length, contiguous);
    else
        choose_for_gpu(&strategy, device, rows, length, contiguous);
    if (strategy.splits == 1)
        strategy.chunk = length;
    return strategy;
}
