/*
 * tie.h
 *		The entities that a gateway keeps for its clients.
 */
#ifndef SBMSG_ENTITY_TIE_H
#define SBMSG_ENTITY_TIE_H

#include "model/entity.h"

extern void sbmsg_tie_act_for_client(void);
extern bool sbmsg_tie_is_acting_for_client(void);
extern void sbmsg_tie_make(int64 number, const Entity *entity);
extern void sbmsg_tie_undo(int64 number);

#endif
