/*
 * send.h
 *		Sending a message, and cancelling a scheduled one.
 */
#ifndef SBMSG_ROUTING_SEND_H
#define SBMSG_ROUTING_SEND_H

#include "model/content.h"
#include "model/entity.h"
#include "storage/table.h"

typedef struct Outgoing
{
	const Entity *destination;
	const Entity *via; /* or NULL */
	Content content;
	bool body_is_json;
	Duration ttl;			  /* zero for none */
	TimestampTz scheduled_at; /* or NEVER */
	int64 reserved_number;	  /* to be scheduled under, or zero; see auth/ticket.c */
} Outgoing;

typedef struct Sent
{
	int64 sequence_number;
	text *message_id;
	int copies;
	bool is_duplicate;
} Sent;

/* The messages of one call.  They are made one at a time, since there may be millions. */
typedef struct Batch Batch;

struct Batch
{
	int count;
	Outgoing (*compose)(const Batch *batch, int position); /* may be asked twice for one message */
	void (*report)(const Batch *batch, Sent sent);
};

extern const Entity *sbmsg_send_resolve_via(Store *store, const char *given);
extern void sbmsg_send_check_enabled(const Outgoing *outgoing);
extern Sent sbmsg_send_message(Store *store, const Outgoing *outgoing);
extern void sbmsg_send_messages(Store *store, const Batch *batch);
extern List *sbmsg_send_dry_run(Store *store, const Outgoing *outgoing);
extern void sbmsg_send_cancel(Store *store, const Entity *entity, int64 sequence_number);

#endif
