/*
 * body_reference.h
 *		Looks for the rows that refer to a shared body.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STORAGE_BODY_REFERENCE_H
#define SBMSG_STORAGE_BODY_REFERENCE_H

#include "model/message.h"
#include "storage/table.h"

/* What a snapshot shows of the rows that refer to a body.  Each outweighs those before it. */
typedef enum BodyUse
{
	BODY_UNUSED,  /* there are none */
	BODY_IN_FLUX, /* each is being updated or deleted, or has been since the snapshot */
	BODY_IN_USE	  /* one is untouched, so whoever deletes that has yet to release the body */
} BodyUse;

typedef struct ReferenceSearch ReferenceSearch;

extern ReferenceSearch *sbmsg_body_reference_open(Store *store, Snapshot snapshot, int64 last_id,
												  int *budget);
extern BodyUse sbmsg_body_reference_find(ReferenceSearch *search, int64 body_id,
										 const MessageKey *copies, int copy_count);
extern void sbmsg_body_reference_close(ReferenceSearch *search);

#endif
