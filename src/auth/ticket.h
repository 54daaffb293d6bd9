/*
 * ticket.h
 *		Sequence numbers that are promised in one transaction, and used in a later one.
 */
#ifndef SBMSG_AUTH_TICKET_H
#define SBMSG_AUTH_TICKET_H

#include "model/entity.h"

extern bytea *sbmsg_ticket_make(const Entity *entity, int64 sequence_number);
extern int64 sbmsg_ticket_read(const Entity *entity, const bytea *ticket);

#endif
