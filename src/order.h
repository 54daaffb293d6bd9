/*
 * order.h
 *		Three-way comparison of numbers, as qsort() wants it.
 */
#ifndef SBMSG_ORDER_H
#define SBMSG_ORDER_H

#define COMPARE_NUMBERS(left, right) ((left) < (right) ? -1 : ((left) > (right) ? 1 : 0))

static inline int
sbmsg_compare_int64(const void *a, const void *b)
{
	return COMPARE_NUMBERS(*(const int64 *) a, *(const int64 *) b);
}

#endif
