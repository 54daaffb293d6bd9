/*
 * receive.h
 *		Handing messages to a receiver.
 */
#ifndef SBMSG_RECEIVE_H
#define SBMSG_RECEIVE_H

#include "broker/session_lock.h"

#define MAX_RECEIVE_MESSAGES 10000

typedef enum ReceiveMode
{
	MODE_PEEK_LOCK,
	MODE_RECEIVE_AND_DELETE
} ReceiveMode;

typedef struct Receiver Receiver;

struct Receiver
{
	Store *store;
	Address source;
	SessionLock *session_lock; /* NULL if the source has no sessions */
	ReceiveMode mode;
	Duration lock_duration; /* zero for the entity's */
	int max_messages;
	int64 max_bytes; /* zero for no limit */

	/* Is given each message as it now stands, with its body. */
	void (*emit)(Receiver *receiver, const Message *message);
	int received;
	int64 received_bytes;
};

extern void sbmsg_receive_next(Receiver *receiver, Outlook *outlook);
extern void sbmsg_receive_numbered(Receiver *receiver, const int64 *numbers, int count);
extern void sbmsg_peek_from(Receiver *receiver, int64 from_number, text *session_id);
extern bool sbmsg_probe(Upkeep *upkeep, Subqueue subqueue);
extern bool sbmsg_probe_held(Upkeep *upkeep, const SessionLock *lock);
extern bool sbmsg_has_receivable(Store *store, Address source, Outlook *outlook);
extern bool sbmsg_session_has_receivable(const SessionLock *lock, Outlook *outlook);

#endif
