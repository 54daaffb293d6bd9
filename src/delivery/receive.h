/*
 * receive.h
 *		Handing messages to a receiver.
 */
#ifndef SBMSG_DELIVERY_RECEIVE_H
#define SBMSG_DELIVERY_RECEIVE_H

#include "maintenance/maintenance.h"
#include "message/state.h"
#include "session/lock.h"

#define MAX_RECEIVE_MESSAGES 10000

typedef enum ReceiveMode
{
	MODE_PEEK_LOCK,
	MODE_RECEIVE_AND_DELETE
} ReceiveMode;

typedef struct Receiver Receiver;

/* One call that receives or peeks: what it asks for, and what it has had. */
struct Receiver
{
	Store *store;
	Address source;
	SessionLock *session_lock; /* NULL if the source has no sessions */
	ReceiveMode mode;
	Duration lock_duration; /* zero for the entity's */
	int max_messages;
	int64 max_bytes; /* zero for no limit */

	/*
	 * The caller sees to it that a failed delivery counts, so the ledger is to keep no claim.  Of a
	 * stream it also keeps the totals, since only it knows how each delivery ends.
	 */
	bool counts_own_rollbacks;

	/* Is given each message, with its body.  Neither argument outlasts the call. */
	void (*emit)(Receiver *receiver, const Message *message, const MessageStatus *status);

	/* Forgets all that has been emitted.  It may be NULL, which costs a stream a second write. */
	void (*retract)(Receiver *receiver);

	/* The caller starts these at zero, and the maintenance as CALL_MAINTENANCE. */
	int received;
	int64 received_bytes;
	TimestampTz leased_at; /* the start of all its leases */
	int64 copy_key;		   /* from a stream: which of its row's copies is being emitted */
	bool is_full;
	bool is_throttled; /* max_rate cut its latest look short */
	Maintenance maintenance;
};

/* Has the receiver had as many messages, or bytes, as it asked for? */
static inline bool
sbmsg_receiver_has_enough(const Receiver *receiver)
{
	return receiver->received == receiver->max_messages ||
		   (receiver->max_bytes != 0 && receiver->received_bytes >= receiver->max_bytes);
}

extern void sbmsg_receive_next(Receiver *receiver, NextWakeup *wakeup);
extern void sbmsg_receive_numbered(Receiver *receiver, const int64 *numbers, int count);
extern void sbmsg_receive_peek(Receiver *receiver, int64 from_number, text *session_id);
extern bool sbmsg_receive_probe(Maintenance *maintenance, Subqueue subqueue);
extern bool sbmsg_receive_probe_held(Maintenance *maintenance, const SessionLock *lock);
extern bool sbmsg_receive_look(Store *store, Address source, NextWakeup *wakeup);
extern bool sbmsg_receive_look_held(const SessionLock *lock, NextWakeup *wakeup);

#endif
