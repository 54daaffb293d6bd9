/*
 * link.h
 *		What every kind of link has: its life, its token and its jobs.
 *
 * A link that ends stays until its last job has finished, and only then is the
 * client answered.  So whoever has closed a receiver knows that its
 * settlements are committed and its session is free.
 */
#ifndef SBMSG_GATEWAY_LINK_H
#define SBMSG_GATEWAY_LINK_H

#include "amqp/connection.h"
#include "db/strand.h"
#include "transport/delivery.h"
#include "transport/endpoint.h"
#include "wire/transactional.h"

typedef struct Link Link;

/* Any function but attach() may be NULL. */
typedef struct LinkKind
{
	size_t size;	   /* of a struct that begins with a Link */
	const char *right; /* that attaching takes, as Service Bus spells it; or NULL */

	/* Leads, now or later, to link_open() or link_end(). */
	void (*attach)(Link *link);

	/* What the client says, until the link has ended.  See TransportHandler. */
	void (*flow)(Link *link, const Flow *flow);
	void (*transfer)(Link *link, const Transfer *transfer);
	void (*disposition)(Link *link, Delivery *delivery, const Disposition *disposition);

	/* Follows link_wake(), unless the link has ended. */
	void (*turn)(Link *link);

	/* Called once, while the endpoint is still there.  It may submit jobs. */
	void (*end)(Link *link);

	/* The endpoint is about to go, and its deliveries with it. */
	void (*sever)(Link *link);

	void (*destroy)(Link *link);
} LinkKind;

struct Link
{
	const LinkKind *kind;
	Connection *connection;
	Endpoint *endpoint; /* NULL once it is severed */
	char *path;
	char *audience;	   /* what its token must cover */
	char *token;	   /* the last one found; NULL for a link that needs none */
	char *destination; /* where it sends, if its path is only the entity to send via; else NULL */
	Strand *strand;
	int work; /* jobs and requests that are unfinished */

	bool is_open;
	bool has_ended;
	bool client_has_crashed; /* its connection went without a word */

	GByteArray *partial;		  /* the message that is arriving */
	bool is_transactional;		  /* that message */
	TransactionId transaction_id; /* if so */
	size_t max_message_size;

	GList in_links;
	GList in_due; /* the data of these is NULL unless it is in that queue */
	GList in_held_back;
};

/* Takes the path and the audience over.  The token may be NULL. */
extern Link *link_new(Connection *connection, Endpoint *endpoint, const LinkKind *kind, char *path,
					  char *audience, const char *token);

/* Answers the attach. */
extern void link_open(Link *link, const AttachAnswer *answer);

/* Refuses or detaches it.  The failure is NULL if the client asked, or is gone. */
extern void link_end(Link *link, const Failure *failure);

/* Ends it, and forgets the endpoint, which the caller releases or frees. */
extern void link_sever(Link *link);

extern void link_wake(Link *link);
extern void link_hold_back(Link *link);
extern void links_wake_held_back(Connection *connection);
extern void links_take_turns(Connection *connection);

/* Bytes of messages that wait to be sent on links of this kind. */
extern size_t links_withheld(const Connection *connection, const LinkKind *kind);

/* NULL only for a link that needs none.  It may have expired, which the database will notice. */
extern const char *link_token(Link *link);

/* Keeps the link, and counts against the connection, until the work ends. */
extern void link_begin_work(Link *link, size_t size);
extern void link_end_work(Link *link, size_t size);
extern void link_submit(Link *link, Job *job);

/* The same, but in another line than the link's own. */
extern void link_submit_to(Link *link, Strand *strand, Job *job);

/*
 * Whether the link may ask the database for messages now.  If the client is behind with reading, or
 * memory is short, the link is held back instead.
 */
extern bool link_may_fetch(Link *link);

#endif
