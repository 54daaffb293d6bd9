/*
 * route.h
 *		Works out a message's final resting places, and stores it there.
 */
#ifndef SBMSG_ROUTING_ROUTE_H
#define SBMSG_ROUTING_ROUTE_H

#include "model/message.h"
#include "routing/duplicates.h"

#define MAX_HOPS 4

/*
 * A message that has run out of hops is a dead letter that must still reach the
 * dead-letter destination, so that forward is allowed once more.  A dead letter
 * that has made this hop too goes no further, which ends loops of such forwards.
 */
static inline bool
sbmsg_route_dead_letter_may_hop(int hops)
{
	return hops <= MAX_HOPS;
}

/* The entities that a copy has passed, latest first. */
typedef struct Trail
{
	const Entity *entity;
	const struct Trail *previous;
} Trail;

/* A message on its way. */
typedef struct Copy
{
	Content content; /* detoasted */
	Failures failures;
	Duration ttl; /* zero for none */
	int32 size;
	int16 hops;
	const char *rule; /* the last that let it through */
	const Trail *trail;
	DuplicateCheck *check;	  /* the latest, or NULL */
	bool is_rescheduled;	  /* an action has replaced the route's scheduled_at */
	TimestampTz scheduled_at; /* with this, which may be past, or NEVER */
} Copy;

/* Where a copy ends: the head of its trail.  A topic means that no rule matched. */
typedef struct Delivery
{
	Copy copy;
	Subqueue subqueue;
} Delivery;

typedef struct Route
{
	Store *store;
	bool is_dry_run; /* nothing will be stored */
	bool is_survey;	 /* a rehearsal that goes both ways where a quota would decide */
	bool ignores_duplicates;
	bool gathers;					/* see sbmsg_message_gather() */
	int64 enqueued_sequence_number; /* where the message first entered */
	const Entity *entered;			/* may store one copy under that number */
	TimestampTz scheduled_at;
	int64 body_id; /* if the body is shared already */
	int steps;
	List *deliveries;
	List *events;		/* to count in the totals, if the plan is carried out */
	List *checks;		/* each after its previous one */
	List *reservations; /* the ids that the call has taken ahead; see reservation.c */
	HTAB *visits;		/* made once a limit on bytes or steps comes into play */
} Route;

typedef enum Admission
{
	ADMITTED,
	REFUSED_MISSING,
	REFUSED_SUSPENDED, /* see forward.c */
	REFUSED_DISABLED,
	REFUSED_FULL,
	REFUSED_NO_SESSION
} Admission;

extern int32 sbmsg_content_size(const Content *content);
extern void sbmsg_route_resume(Route *route, Copy *copy, Store *store, const Entity *entity, const Message *message);
extern Admission sbmsg_route_admission(Route *route, const Entity *destination, const Copy *copy);

extern void sbmsg_route_enter(Route *route, const Entity *entity, Copy copy);
extern void sbmsg_route_onward(Route *route, Copy copy);
extern void sbmsg_route_schedule(Route *route, const Entity *entity, Copy copy);
extern void sbmsg_route_forward(Route *route, Copy copy);
extern bool sbmsg_route_forward_dead_letter(Route *route, Copy copy);
extern void sbmsg_route_keep_if_unrouted(Route *route, Copy copy);
extern void sbmsg_route_fail_transfer(Route *route, const Entity *via, const Entity *destination, Copy copy);
extern int sbmsg_route_store(Route *route);

#endif
