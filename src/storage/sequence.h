/*
 * sequence.h
 *		Draws entity ids and sequence numbers, without touching lastval().
 */
#ifndef SBMSG_STORAGE_SEQUENCE_H
#define SBMSG_STORAGE_SEQUENCE_H

#include "model/ids.h"

extern int64 sbmsg_sequence_next_number(void);
extern int64 sbmsg_sequence_next_numbers(int count);
extern int64 sbmsg_sequence_reserve_numbers(int count);
extern EntityId sbmsg_sequence_next_entity_id(void);
extern void sbmsg_sequence_hold_all(void);

#endif
