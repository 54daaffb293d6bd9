/*
 * tally.h
 *		Reads an entity's rows for a count, within a budget.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STATS_TALLY_H
#define SBMSG_STATS_TALLY_H

#include "storage/message_scan.h"

typedef struct Tally Tally;

struct Tally
{
	Store *store;
	MessagePosition next; /* where to begin, and afterwards where to go on */
	int64 budget;		  /* the rows that may yet be read, dead ones included */

	/* Rows that have been enqueued since then are not counted; may be NEVER. */
	TimestampTz skip_since;
	bool is_slice; /* of a long count: the budget also pays for rows that vacuum could remove */

	/* Is given each row that the active snapshot shows.  It may change the message. */
	void (*count)(Tally *tally, Message *message);
	void *sums; /* for that function */

	bool met_open_transaction; /* a result: the count will be wrong once that has ended */
	bool has_advanced;		   /* starts false */
};

extern bool sbmsg_tally_entity(Tally *tally, EntityId entity);
extern bool sbmsg_tally_is_new(const Tally *tally, const Message *message, TimestampTz now);

#endif
