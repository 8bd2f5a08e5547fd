/* What a generated kernel has as constants, the interpreter reads from its words. */

#define GENERATED 0
#define FORM (words[WORD_FLAGS] & FLAG_ROWS ? FORM_ROWS : FORM_MAP)
#define ALONG ((words[WORD_FLAGS] & FLAG_ALONG) != 0)
#define STRIPED (GROUP > 1 && words[WORD_FLAGS] & FLAG_STRIPED)
#define IN_ONE_LINE ((words[WORD_FLAGS] & FLAG_IN_ONE_LINE) != 0)
#define LANE_RANK words[WORD_LANE_RANK]
#define ROW_RANK words[WORD_ROW_RANK]
#define TEAM_SHIFT (GROUP > 1 ? words[WORD_TEAM_SHIFT] : 0)
#define WHOLE 0
#define SINGLE_RUN 0
#define TRAVERSAL TRAVERSAL_FLAT
#define UNROLL 1
#define TILE 1
#define KEPT_STEPS 0

#define WORD_SPACE local
#define BUFFER_SPACE local
#define SHORT_LOOP _Pragma("unroll 1")
