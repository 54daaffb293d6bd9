/*
 * transaction.h
 *		What a transaction has done to each entity, and who hears of it when.
 */
#ifndef SBMSG_SHMEM_TRANSACTION_H
#define SBMSG_SHMEM_TRANSACTION_H

#include "model/ids.h"
#include "shmem/area.h"
#include "shmem/subject.h"

/* What one subtransaction, with its committed children, has done to one entity. */
struct Pending
{
	SharedKey key;
	SubTransactionId subxact;
	Pending *older;	   /* the next in the list of all, which begins with the newest */
	Pending *shadowed; /* the same entity's, in an outer subtransaction */
	bool created;
	bool reconfigured;
};

/* A subject's part of the changes. */
static inline void *
sbmsg_pending_part(Pending *pending, const Subject *subject)
{
	Assert(subject->pending_size > 0);
	return (char *) pending + MAXALIGN(sizeof(Pending)) + subject->pending_offset;
}

extern void sbmsg_transaction_init(void);

extern Pending *sbmsg_pending_for(EntityId entity);
extern Pending *sbmsg_pending_find(EntityId entity);
extern Pending *sbmsg_pending_newest(void);
extern void sbmsg_pending_note_created(EntityId entity);
extern void sbmsg_pending_note_reconfigured(EntityId entity);
extern void sbmsg_pending_note_dropped(EntityId entity);
extern bool sbmsg_pending_exists(EntityId entity);
extern bool sbmsg_transaction_rolled_back_savepoint(void);

#endif
