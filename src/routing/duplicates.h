/*
 * duplicates.h
 *		Duplicate detection along a planned route.
 */
#ifndef SBMSG_ROUTING_DUPLICATES_H
#define SBMSG_ROUTING_DUPLICATES_H

#include "storage/accepted_id.h"

/* A place on the way where a message id is checked for being a duplicate. */
typedef struct DuplicateCheck
{
	const Entity *entity;
	const text *message_id;
	struct DuplicateCheck *previous;
	bool is_return;		/* the copy is a dead letter, or has been here before */
	bool is_generated;	/* the id is recorded, but the copy always passes */
	int64 duplicate_of; /* set by the check; see storage/accepted_id.h */
} DuplicateCheck;

/* Has this check, or one before it, found a duplicate?  The check may be NULL. */
static inline bool
sbmsg_duplicate_was_found(const DuplicateCheck *check)
{
	return check != NULL && check->duplicate_of != NO_EARLIER_MESSAGE;
}

/* In these lists, each check comes after its previous one. */
extern void sbmsg_duplicates_check(Store *store, List *checks, int64 own_number,
								   List *reservations);
extern void sbmsg_duplicates_dry_run(Store *store, List *checks);
extern bool sbmsg_duplicates_would_wait(Store *store, List *checks);

#endif
