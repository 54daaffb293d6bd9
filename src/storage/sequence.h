/*
 * sequence.h
 *		Draws entity ids and sequence numbers, without touching lastval().
 */
#ifndef SBMSG_STORAGE_SEQUENCE_H
#define SBMSG_STORAGE_SEQUENCE_H

/* Returns the highest value of a sequence that the tables hold, or zero. */
typedef int64 (*HighestStored)(void);

extern int64 sbmsg_sequence_next(Oid sequence, HighestStored highest_stored);
extern void sbmsg_sequence_hold(Oid sequence);

#endif
