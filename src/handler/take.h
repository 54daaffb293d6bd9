/*
 * take.h
 *		Receives and settles a handler's messages, one at a time, in one transaction.
 *
 * Private to this folder.
 */
#ifndef SBMSG_HANDLER_TAKE_H
#define SBMSG_HANDLER_TAKE_H

#include "delivery/receive.h"
#include "delivery/settle.h"
#include "handler/routine.h"
#include "handler/state.h"

typedef struct Taker
{
	Receiver receiver; /* first, so that its "emit" can find the rest */
	HandlerRow row;

	/* These are as of the latest sbmsg_take_can_run(). */
	Routine routine;
	Duration timeout;
	bool is_stream;
	char path[2 * MAX_NAME_LENGTH];

	/* The session that this transaction holds, if the id is not NULL. */
	text *session_id;
	LockToken session_token;

	/* The latest message. */
	int64 identity;
	LockToken token;
	Blame blame;		 /* all zeros, unless a call has failed and the tables do not know */
	bool is_for_routine; /* if not, that failure is all that this delivery stands for */
	bool must_commit;	 /* no other message may follow in this transaction */
	Datum message;		 /* of type sb.message */
} Taker;

extern bool sbmsg_take_begin(Taker *taker, MailboxId mailbox);
extern bool sbmsg_take_can_run(Taker *taker);
extern bool sbmsg_take_next(Taker *taker, NextWakeup *wakeup);
extern void sbmsg_take_settle(Taker *taker, Settlement settlement);
extern void sbmsg_take_end(Taker *taker);

#endif
