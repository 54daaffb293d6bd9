/*
 * carry_out.h
 *		Carries out a planned route.
 */
#ifndef SBMSG_ROUTING_CARRY_OUT_H
#define SBMSG_ROUTING_CARRY_OUT_H

#include "routing/plan.h"

typedef enum MoveResult
{
	MOVE_DONE,
	MOVE_WOULD_WAIT, /* an open transaction has recorded an id that a copy needs */
	MOVE_ROW_TAKEN	 /* another transaction got to the source's row first */
} MoveResult;

extern int sbmsg_carry_out(Route *route);
extern MoveResult sbmsg_carry_out_move(Route *route, const Entity *source, const Message *row,
									   OnConflict on_conflict);

#endif
