/*
 * retire.h
 *		Dead-lettering and expiry of stored messages.
 */
#ifndef SBMSG_DELIVERY_RETIRE_H
#define SBMSG_DELIVERY_RETIRE_H

#include "model/message.h"
#include "storage/table.h"

/* Why a message that is not locked must leave its main subqueue. */
typedef enum Retirement
{
	RETIRE_NOT,
	RETIRE_EXHAUSTED,
	RETIRE_EXPIRED
} Retirement;

extern Retirement sbmsg_retirement(const Entity *entity, const Message *message, TimestampTz now);
extern bool sbmsg_retire(Store *store, const Entity *entity, const Message *old, Message changed,
						 Retirement retirement, OnConflict on_conflict);
extern bool sbmsg_move_to_dead_letters(Store *store, const Entity *entity, const Message *old, Message changed,
									   const char *reason, const char *description, OnConflict on_conflict);

#endif
