/* How the bits of a real dtype are ranked; the host shares this file. */

typedef struct {
    unsigned long sign;    /* the sign bit of a float; else 0 */
    unsigned long largest; /* the largest magnitude that is a number */
    unsigned long flip;    /* the bits to invert: an integer's sign, and all of them to descend */
} ranking;
