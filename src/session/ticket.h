/*
 * ticket.h
 *		Keeps each session that has messages in the line of those to be accepted.
 */
#ifndef SBMSG_SESSION_TICKET_H
#define SBMSG_SESSION_TICKET_H

#include "storage/session_row.h"

extern void sbmsg_ticket_init(void);
extern void sbmsg_ticket_insert(Session session, TimestampTz not_before);
extern void sbmsg_ticket_remove_all(Session session);
extern void sbmsg_ticket_after_removal(Session session);
extern int64 sbmsg_ticket_audit(Store *store, const Entity *entity);

#endif
