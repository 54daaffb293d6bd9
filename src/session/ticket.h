/*
 * ticket.h
 *		Keeps each session that has messages in the line of those to be accepted.
 */
#ifndef SBMSG_SESSION_TICKET_H
#define SBMSG_SESSION_TICKET_H

#include "mb/pg_wchar.h"

#include "rules/properties.h"
#include "schedule/task.h"
#include "storage/session_row.h"

/* Where the audit of an entity's tickets stands.  All zeros is the start. */
typedef struct TicketAuditPosition
{
	bool has_begun;

	/* The latest that was reached. */
	char session_id[MAX_ID_CHARACTERS * MAX_MULTIBYTE_CHAR_LEN + 1];
	int64 next_number; /* where to go on in that session, or zero if it is finished */
} TicketAuditPosition;

extern void sbmsg_ticket_init(void);
extern void sbmsg_ticket_insert(Session session, TimestampTz not_before);
extern void sbmsg_ticket_remove_all(Session session);
extern void sbmsg_ticket_after_removal(Session session);
extern TaskResult sbmsg_ticket_audit(Store *store, const Entity *entity,
									 TicketAuditPosition *position, int *budget, int64 *lost);

#endif
