/*
 * state.h
 *		A message as it now stands: its row, its rolled-back deliveries and its session's lock.
 */
#ifndef SBMSG_MESSAGE_STATE_H
#define SBMSG_MESSAGE_STATE_H

#include "message/ledger.h"
#include "storage/lookup.h"

extern TimestampTz sbmsg_state_retry_time(const LedgerEntry *entry);
extern bool sbmsg_state_add_rollbacks(const Entity *entity, Message *message, LedgerEntry *seen);
extern bool sbmsg_state_find_session_lock(MessageLookup *lookup, const Entity *entity, int64 lock_number, Message *row);
extern TimestampTz sbmsg_state_session_lock_end(Store *store, const Entity *entity, int64 lock_number);
extern void sbmsg_state_bring_up_to_date(Store *store, const Entity *entity, Message *message);

#endif
