/*
 * placement.h
 *		Numbers the copies of a route, and decides where their content is stored.
 *
 * Private to this folder.
 */
#ifndef SBMSG_ROUTING_PLACEMENT_H
#define SBMSG_ROUTING_PLACEMENT_H

#include "routing/plan.h"

typedef struct Placement
{
	MessageKey *keys; /* of the copies, in the order of the plan; a row of a log has none */
	int key_count;
	int keys_used;
	bool lists_copies;	 /* the route has stored a shared body, which has those keys */
	bool log_refers;	 /* rows of logs refer to the shared body, and do not repeat it */
	bool has_one_row;	 /* that refers to the shared body */
	const text *last_id; /* and its seed, which most copies have in common */
	uint64 last_seed;
} Placement;

extern void sbmsg_placement_begin(Placement *placement, Route *route);
extern void sbmsg_placement_apply(Placement *placement, const Route *route,
								  const Delivery *delivery, Message *message);

#endif
