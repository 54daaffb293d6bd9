/*
 * session_lanes.c
 *		The lanes of the sessions that have been read lately.
 *
 * Sessions are countless, so this is a cache: a session with no entry is scanned
 * from its start, and writers have nothing to note.  A key is a hash under the
 * entity's random seed, so a new seed forgets all of the entity's sessions, and
 * no sender can aim for a collision.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "common/pg_prng.h"

#include "compat.h"
#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"

/* One new entry in so many, on average, is preceded by an eviction. */
#define EVICTION_INTERVAL 8192

/* A session that comes and goes with one message is worth less. */
#define WORTH_TO_STAY 8

/* Each eviction halves the worth, so this bounds how long an unused entry stays. */
#define MAX_WORTH 1024

static dshash_table *
lanes_table(void)
{
	return sbmsg_shared_table(SHARED_SESSION_LANES, sizeof(SharedKey), sizeof(SessionLane));
}

static uint64
hash_session(const text *session_id, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) VARDATA_ANY(session_id), (int) VARSIZE_ANY_EXHDR(session_id), seed);
}

SharedKey
sbmsg_session_lane_key(EntityId entity, const text *session_id)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	uint64 seed = sbmsg_entity_lanes(shared)->session_seed;

	sbmsg_shared_unlock(shared);
	return sbmsg_shared_key((int64) hash_session(session_id, seed));
}

static void
evict_little_used(void)
{
	dshash_seq_status scan;
	SessionLane *entry;

	dshash_seq_init(&scan, lanes_table(), true);
	while ((entry = dshash_seq_next(&scan)) != NULL)
	{
		if (entry->worth >= WORTH_TO_STAY)
			entry->worth /= 2;
		else
		{
			sbmsg_shared_holes_free(&entry->lane.holes);
			dshash_delete_current(&scan);
		}
	}
	dshash_seq_term(&scan);
}

/* Returns NULL rather than allocate, so transaction callbacks can use it. */
SessionLane *
sbmsg_session_lane_lock_existing(const SharedKey *key)
{
	return dshash_find(lanes_table(), key, true);
}

SessionLane *
sbmsg_session_lane_lock(const SharedKey *key)
{
	SessionLane *entry = sbmsg_session_lane_lock_existing(key);

	if (entry == NULL)
	{
		bool found;

		if (pg_prng_uint32(&pg_global_prng_state) % EVICTION_INTERVAL == 0)
			evict_little_used();
		entry = dshash_find_or_insert(lanes_table(), key, &found);
		if (!found)
			*entry = (SessionLane){*key, {.cursor = LANE_START, .first = LANE_START}};
	}
	return entry;
}

void
sbmsg_session_lane_credit(SessionLane *entry, int64 worth)
{
	entry->worth = (int) Min(entry->worth + worth, MAX_WORTH);
}

void
sbmsg_session_lane_unlock(SessionLane *entry)
{
	dshash_release_lock(lanes_table(), entry);
}
