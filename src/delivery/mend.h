/*
 * mend.h
 *		Purging, editing, rescheduling and unlocking messages where they lie.
 */
#ifndef SBMSG_DELIVERY_MEND_H
#define SBMSG_DELIVERY_MEND_H

#include "nodes/pg_list.h"

#include "delivery/selection.h"

/* What to change in a message.  Fields that are left zero change nothing. */
typedef struct Edit
{
	struct varlena *body;
	bool body_is_binary;
	List *removed;		/* the names of properties, which go before the changes come */
	Properties changes; /* to merge into the message's */
} Edit;

extern int64 sbmsg_mend_purge(const Selection *selection);
extern bool sbmsg_mend_edit(const Selection *selection, Edit *edit);
extern int64 sbmsg_mend_reschedule(const Selection *selection, TimestampTz time);
extern int64 sbmsg_mend_unlock(const Selection *selection);

#endif
