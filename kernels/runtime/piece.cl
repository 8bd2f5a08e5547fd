/* Goes before every kernel, so that a piece of a launch sees itself as part of the whole.
 *
 * OpenCL's global offset would not move get_group_id or get_num_groups. So runtime/launch.c uses it
 * to carry three numbers instead, which are all 0 for a launch that is not cut. */

#define PIECE_FIRST_GROUP ((uint)get_global_offset(0))
#define PIECE_ALL_GROUPS ((uint)get_global_offset(1))
#define PIECE_AXIS ((uint)get_global_offset(2))

#define get_group_id(axis) \
    ((size_t)((uint)get_group_id(axis) + (PIECE_AXIS == (axis) ? PIECE_FIRST_GROUP : 0)))
#define get_num_groups(axis) \
    ((size_t)max((uint)get_num_groups(axis), PIECE_AXIS == (axis) ? PIECE_ALL_GROUPS : 0))
#define get_global_id(axis) (get_group_id(axis) * get_local_size(axis) + get_local_id(axis))
#define get_global_size(axis) (get_num_groups(axis) * get_local_size(axis))
