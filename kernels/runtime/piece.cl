/* Goes before every kernel, so that a piece of a launch sees itself as part of the whole.
 *
 * OpenCL's global offset would not move get_group_id or get_num_groups. So runtime/launch.c uses it
 * to carry three numbers instead, which are all 0 for a launch that is not cut: the piece's first
 * group along axes 0 and 1; and twice the whole launch's groups along the cut axis, plus that axis.
 */

#define PIECE_FIRST(axis) ((axis) < 2 ? (uint)get_global_offset(axis) : 0)
#define PIECE_WHOLE(axis) \
    ((uint)get_global_offset(2) % 2 == (axis) ? (uint)get_global_offset(2) / 2 : 0)

#define get_group_id(axis) ((size_t)((uint)get_group_id(axis) + PIECE_FIRST(axis)))
#define get_num_groups(axis) ((size_t)max((uint)get_num_groups(axis), PIECE_WHOLE(axis)))
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))
