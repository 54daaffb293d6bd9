/*
 * identifier.h
 *		What a client calls itself, which the database shows beside its locks.
 */
#ifndef SBMSG_GATEWAY_IDENTIFIER_H
#define SBMSG_GATEWAY_IDENTIFIER_H

#include "amqp/link.h"

/* Adds a query by which the locks that the job goes on to take are shown as this link's. */
extern void identifier_add_query(Job *job, const Link *link);

#endif
