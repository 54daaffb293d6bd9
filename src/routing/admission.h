/*
 * admission.h
 *		Whether a copy may go on to a destination.
 */
#ifndef SBMSG_ROUTING_ADMISSION_H
#define SBMSG_ROUTING_ADMISSION_H

#include "routing/plan.h"

#define MAX_HOPS 4

/*
 * A message that has run out of hops is a dead letter that must still reach the
 * dead-letter destination, so that forward is allowed once more.  A dead letter
 * that has made this hop too goes no further, which ends loops of such forwards.
 */
static inline bool
sbmsg_admission_dead_letter_may_hop(int hops)
{
	return hops <= MAX_HOPS;
}

typedef enum Admission
{
	ADMITTED,
	REFUSED_MISSING,
	REFUSED_SUSPENDED, /* see entity/forward.c */
	REFUSED_DISABLED,
	REFUSED_FULL,
	REFUSED_NO_SESSION
} Admission;

extern Admission sbmsg_admission_decide(Route *route, const Entity *destination, const Copy *copy);

/* The rest is for the other files of this folder. */
extern bool sbmsg_admission_lacks_session(const Entity *entity, const Copy *copy);
extern bool sbmsg_admission_checks_id(const Route *route, const Entity *entity,
									  const text *message_id);
extern bool sbmsg_admission_cut_loop(Route *route, const Copy *copy, const Entity *destination);
extern bool sbmsg_admission_has_hops_left(const Copy *copy, const Entity *destination);
extern const char *sbmsg_admission_reason(Admission refusal);
extern char *sbmsg_admission_describe(const char *destination, Admission refusal);

#endif
