/*
 * retire.h
 *		Dead-lettering and expiry of stored messages.
 */
#ifndef SBMSG_MAINTENANCE_RETIRE_H
#define SBMSG_MAINTENANCE_RETIRE_H

#include "model/message.h"
#include "storage/table.h"

/* Why a message that is not locked must leave its main subqueue. */
typedef enum Retirement
{
	RETIRE_NOT,
	RETIRE_EXHAUSTED,
	RETIRE_EXPIRED
} Retirement;

extern Retirement sbmsg_retire_cause(const Entity *entity, const Message *message, TimestampTz now);
extern bool sbmsg_retire_message(Store *store, const Entity *entity, const Message *old,
								 Message changed, Retirement retirement, OnConflict on_conflict);
extern bool sbmsg_retire_to_dead_letters(Store *store, const Entity *entity, const Message *old,
										 Message changed, const char *reason,
										 const char *description, OnConflict on_conflict);

#endif
