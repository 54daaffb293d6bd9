/*
 * published_read.h
 *		Reads a topic's log from a position.
 */
#ifndef SBMSG_STORAGE_PUBLISHED_READ_H
#define SBMSG_STORAGE_PUBLISHED_READ_H

#include "model/log_position.h"
#include "model/wakeup.h"
#include "storage/published.h"

typedef enum LogVerdict
{
	LOG_PASS,		   /* the row has been read */
	LOG_PASS_AND_STOP, /* it has, and is the last that is wanted */
	LOG_STOP		   /* it has not, and comes first the next time */
} LogVerdict;

/* Why a read has ended. */
typedef enum LogEnd
{
	LOG_EXHAUSTED, /* the snapshot shows no other row */
	LOG_STOPPED,   /* by the visitor */
	LOG_OUT_OF_BUDGET
} LogEnd;

typedef struct LogReader LogReader;

/*
 * Is shown one row, in a memory context that is reset afterwards.  It may change the row, and take
 * from the budget.
 */
typedef LogVerdict (*LogVisitor)(LogReader *reader, LogRow *row);

/* Fields that do not apply are left zero. */
struct LogReader
{
	Store *store;
	EntityId topic;
	LogPosition position; /* is advanced, and its gaps are changed in place */
	LogVisitor visit;
	void *state;		/* for the visitor */
	int budget;			/* the index entries that may yet be read, or NO_LOG_BUDGET */
	NextWakeup *wakeup; /* if not NULL, is told of the senders that were passed over */

	/*
	 * The copies of the visitor's row that have been delivered before.  A visitor that adds to this
	 * and then returns LOG_STOP finds it again the next time.
	 */
	CopySet copies_done;

	int64 resume_at; /* a result, if the budget ran out: the number that the read had come to */
};

#define NO_LOG_BUDGET PG_INT32_MAX

extern LogEnd sbmsg_log_read(LogReader *reader);
extern int64 sbmsg_log_last_number(Store *store, EntityId topic, int64 from);
extern void sbmsg_log_note_open_transaction(TransactionId xid, NextWakeup *wakeup);

#endif
