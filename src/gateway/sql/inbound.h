/*
 * inbound.h
 *		From AMQP messages to sb.send().
 */
#ifndef SBMSG_GATEWAY_INBOUND_H
#define SBMSG_GATEWAY_INBOUND_H

#include "db/job.h"

/*
 * Adds one query that sends the encoded messages in order, and gives a row for
 * each with its sequence number.  On failure the job is fit only to be freed.
 */
extern bool inbound_add_send(Job *job, const char *entity, const Bytes *messages, size_t count,
							 Failure *failure);

/* The same for one message, with a ticket from sql_reserve_numbers. */
extern bool inbound_add_reserved_send(Job *job, const char *entity, Bytes message, Bytes ticket,
									  Failure *failure);

/*
 * For a job that may share, does nothing but send one message, and whose result nobody reads.  See
 * merge.h.
 */
extern void inbound_allow_merging(Job *job);

#endif
