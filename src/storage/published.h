/*
 * published.h
 *		The rows of each topic's log, and how they are added and deleted.
 */
#ifndef SBMSG_STORAGE_PUBLISHED_H
#define SBMSG_STORAGE_PUBLISHED_H

#include "model/message.h"
#include "storage/table.h"

/* One row of a log.  The message's sequence number is its number in the log. */
typedef struct LogRow
{
	Message message;
	int64 sender;				  /* names the top-level transaction that added it */
	EntityId newest_subscription; /* the highest id among those that the sender knew */
	TimestampTz retained_at;	  /* NEVER if the topic did not retain */
	bool is_for_streams;		  /* the topic had streams, so the row counts toward its quota */
} LogRow;

extern void sbmsg_log_append(Store *store, const Entity *topic, const LogRow *row);
extern void sbmsg_log_write_gathered(Store *store);
extern int64 sbmsg_log_end(Store *store, EntityId topic);
extern bool sbmsg_log_delete(Store *store, const LogRow *row);

/* For this folder alone. */
extern void sbmsg_log_row_read(TupleTableSlot *slot, LogRow *row);

#endif
