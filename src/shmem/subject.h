/*
 * subject.h
 *		How a subject keeps state in shared memory, and hears of transactions.
 *
 * Each entity has one entry in shared memory, and a transaction has one record of
 * what it has done to each entity.  A subject gets a part of both, whose type only
 * it knows.  So one lock serves all that happens to an entity at a commit, and yet
 * no subject can reach into another's state.
 */
#ifndef SBMSG_SHMEM_SUBJECT_H
#define SBMSG_SHMEM_SUBJECT_H

#include "access/xact.h"

#include "shmem/area.h"

/* An entity's entry in shared memory; see entry.h. */
typedef struct SharedEntity SharedEntity;

/* What a transaction has done to one entity so far; see transaction.h. */
typedef struct Pending Pending;

/* What has been dropped, when an entry is about to be removed. */
typedef enum Dropped
{
	DROPPED_ENTITY,
	DROPPED_EXTENSION /* or its database */
} Dropped;

/*
 * Any callback may be NULL.  Those that take an entry are called with it locked,
 * and must neither allocate nor raise an error.  README.md gives their order.
 */
typedef struct Subject
{
	/* The size of its part of each SharedEntity, which starts zeroed. */
	Size shared_size;

	/* Allocates what "create" will need, which may not follow.  It runs unlocked, and may fail. */
	void (*reserve)(const SharedKey *key);

	/* Prepares the part of a new entry.  "reset" follows. */
	void (*create)(SharedEntity *shared);

	/* Forgets all that was learned from the tables. */
	void (*reset)(SharedEntity *shared);

	/* Forgets what "reset" keeps: the entry is of a dropped database, whose oid has been reused. */
	void (*disown)(SharedEntity *shared);

	/* The entity was altered or dropped, and every backend can see that. */
	void (*reconfigured)(SharedEntity *shared);

	/* Returns true if the entry must stay for now. */
	bool (*still_needs)(SharedEntity *shared, Dropped dropped);

	/* Frees what the part points to, before the entry is removed. */
	void (*release)(SharedEntity *shared);

	/* Frees what it keeps of a database outside the entries, but for one installation. */
	void (*forget_database)(Oid database, Oid spared_installation);

	/* The size of its part of each Pending, which starts zeroed. */
	Size pending_size;

	/* Adds the part of a subtransaction that has committed to that of its parent. */
	void (*merge)(void *outer, const void *inner);

	/*
	 * Publishes its part of the changes to one entity.  The event is the commit,
	 * the prepare, or the abort of the transaction or of a subtransaction.
	 */
	void (*apply)(SharedEntity *shared, Pending *pending, XactEvent event);

	/* These two run before any subject's "apply" for the same event. */
	void (*at_transaction_event)(XactEvent event);
	void (*at_subtransaction_abort)(SubTransactionId subxact);

	/* These are set by sbmsg_subject_register(). */
	Size shared_offset;
	Size pending_offset;
	struct Subject *next;
} Subject;

/* All the subjects, in the order of their registration; see sbmsg.c. */
typedef struct SubjectList
{
	Subject *first;
	Size shared_size; /* of all their parts together */
	Size pending_size;
} SubjectList;

extern SubjectList sbmsg_subjects;

/* Calls one callback of every subject that has it, in order. */
#define CALL_SUBJECTS(callback, ...) \
	do \
	{ \
		for (const Subject *each = sbmsg_subjects.first; each != NULL; each = each->next) \
		{ \
			if (each->callback != NULL) \
				each->callback(__VA_ARGS__); \
		} \
	} while (0)

extern void sbmsg_subject_register(Subject *subject);

#endif
