/*
 * entity_lanes.c
 *		The lanes' part of an entity's shared entry.
 */
#include "postgres.h"

#include "common/pg_prng.h"

#include "lane/entity_lanes.h"

static Subject subject;

/* Returns the lanes of an entry that the caller has locked. */
EntityLanes *
sbmsg_entity_lanes(SharedEntity *shared)
{
	return sbmsg_shared_part(shared, &subject);
}

/* Has every lane swept again from its start.  The new seed does that for the sessions' lanes. */
static void
reset(SharedEntity *shared)
{
	EntityLanes *entity = sbmsg_entity_lanes(shared);

	for (LaneId id = 0; id < NUM_LANES; id++)
		sbmsg_lane_reset(&entity->lanes[id]);
	entity->timers_fired_until = DT_NOBEGIN;
	entity->reminders.count = 0;
	entity->reminders_due = NEVER;
	entity->session_seed = pg_prng_uint64(&pg_global_prng_state);
}

static void
release(SharedEntity *shared)
{
	EntityLanes *entity = sbmsg_entity_lanes(shared);

	for (LaneId id = 0; id < NUM_LANES; id++)
		sbmsg_holes_free_shared(&entity->lanes[id].holes);
	sbmsg_holes_free_shared(&entity->reminders);
}

/* Registers the subject. */
void
sbmsg_entity_lanes_init(void)
{
	subject = (Subject){.shared_size = sizeof(EntityLanes), .reset = reset, .release = release};
	sbmsg_subject_register(&subject);
}
