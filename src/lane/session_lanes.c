/*
 * session_lanes.c
 *		The lanes of the sessions that have been read lately.
 *
 * Sessions are countless, so this is a cache.  A session that has no lane here is scanned from its
 * start, and its writers have nothing to note.  A lane's key is a hash under the entity's random
 * seed, so a new seed forgets all of the entity's sessions, and no sender can aim for a collision.
 *
 * The cache has a fixed number of buckets, each a short list.  Whoever adds a lane evicts from that
 * one list, so both the size of the cache and the work of any call are bounded.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "compat.h"
#include "lane/entity_lanes.h"
#include "lane/session_lanes.h"

#define NUM_BUCKETS 2048
#define MAX_LANES_IN_BUCKET 64

/* A lane is reviewed each time that so many others have joined its bucket. */
#define REVIEW_INTERVAL 4

/*
 * A review evicts a lane that is worth less, as is that of a session that came and went with one
 * message.
 */
#define WORTH_TO_STAY 8

/* A review halves the worth of a lane that stays, so this bounds how long an unused one does. */
#define MAX_WORTH 1024

typedef struct SessionLane
{
	Lane lane; /* comes first, so that a pointer to it leads to the rest */
	SharedKey key;
	dsa_pointer next; /* in its bucket */
	int worth;		  /* counts its sweeps, and the dead rows that a new lane would pass again */
	int until_review;
} SessionLane;

/* An entry of the shared table.  Its partition lock guards all the lanes in its list. */
typedef struct Bucket
{
	uint32 number;
	dsa_pointer first;
} Bucket;

/* The bucket of the lane that this process locked last. */
static Bucket *locked_bucket;

static dshash_table *
buckets(void)
{
	return sbmsg_shared_table(SHARED_SESSION_LANES, sizeof(uint32), sizeof(Bucket));
}

static uint32
bucket_number(const SharedKey *key)
{
	return (uint32) ((uint64) key->id % NUM_BUCKETS);
}

static SessionLane *
lane_at(dsa_pointer pointer)
{
	return sbmsg_area_address(pointer);
}

/* Returns the key of a session's lane, given its entity's entry, which the caller has locked. */
SharedKey
sbmsg_session_lane_key_locked(SharedEntity *shared, const text *session_id)
{
	SharedKey key = shared->key;

	key.id = (int64) hash_bytes_extended((const unsigned char *) VARDATA_ANY(session_id),
										 (int) VARSIZE_ANY_EXHDR(session_id),
										 sbmsg_entity_lanes(shared)->session_seed);
	return key;
}

/* The same for a caller that holds no lock. */
SharedKey
sbmsg_session_lane_key(EntityId entity, const text *session_id)
{
	SharedEntity *shared = sbmsg_shared_lock(entity);
	SharedKey key = sbmsg_session_lane_key_locked(shared, session_id);

	sbmsg_shared_unlock(shared);
	return key;
}

static Lane *
find_in_bucket(const Bucket *bucket, const SharedKey *key)
{
	for (SessionLane *each = lane_at(bucket->first); each != NULL; each = lane_at(each->next))
	{
		if (each->key.id == key->id && each->key.database == key->database &&
			each->key.installation == key->installation)
			return &each->lane;
	}
	return NULL;
}

/* Frees the lane that a link of a list points to, and has the link point to the next. */
static void
evict(dsa_pointer *link)
{
	dsa_pointer evicted = *link;

	*link = lane_at(evicted)->next;
	sbmsg_holes_free_shared(&lane_at(evicted)->lane.holes);
	sbmsg_area_free(evicted);
}

/*
 * Reviews the lanes whose turn it is.  If the bucket is still full, or shared memory is getting
 * scarce, evicts the one of least worth.
 */
static void
make_room(Bucket *bucket)
{
	dsa_pointer *link = &bucket->first;
	dsa_pointer *least = NULL;
	int count = 0;

	while (DsaPointerIsValid(*link))
	{
		SessionLane *each = lane_at(*link);

		if (--each->until_review == 0)
		{
			if (each->worth < WORTH_TO_STAY)
			{
				evict(link);
				continue;
			}
			each->worth /= 2;
			each->until_review = REVIEW_INTERVAL;
		}
		if (least == NULL || each->worth <= lane_at(*least)->worth)
			least = link;
		count++;
		link = &each->next;
	}
	Assert(count <= MAX_LANES_IN_BUCKET);
	if (count == MAX_LANES_IN_BUCKET || (count > 0 && !sbmsg_area_has_room_for_caches()))
		evict(least);
}

static Lane *
add_to_bucket(Bucket *bucket, const SharedKey *key)
{
	dsa_pointer pointer;
	SessionLane *added;

	make_room(bucket);
	pointer = sbmsg_area_allocate(sizeof(SessionLane));
	added = lane_at(pointer);
	*added = (SessionLane){.key = *key, .next = bucket->first, .until_review = REVIEW_INTERVAL};
	sbmsg_lane_reset(&added->lane);
	bucket->first = pointer;
	return &added->lane;
}

/*
 * Locks a session's lane, and makes it if there is none.  The caller must hold no other shared
 * lock.
 */
Lane *
sbmsg_session_lane_lock(const SharedKey *key)
{
	uint32 number = bucket_number(key);
	bool found;
	Lane *lane;

	locked_bucket = sbmsg_shared_table_insert(buckets(), &number, &found);
	if (!found)
		locked_bucket->first = InvalidDsaPointer;
	lane = find_in_bucket(locked_bucket, key);
	return lane != NULL ? lane : add_to_bucket(locked_bucket, key);
}

/*
 * Locks a session's lane, or returns NULL.  It never allocates, so transaction callbacks can use
 * it.
 */
Lane *
sbmsg_session_lane_lock_existing(const SharedKey *key)
{
	uint32 number = bucket_number(key);
	Bucket *bucket = dshash_find(buckets(), &number, true);
	Lane *lane = bucket != NULL ? find_in_bucket(bucket, key) : NULL;

	if (lane != NULL)
		locked_bucket = bucket;
	else if (bucket != NULL)
		dshash_release_lock(buckets(), bucket);
	return lane;
}

/* Makes the table of lanes if there is none, so that looking for a lane will allocate nothing. */
void
sbmsg_session_lanes_attach(void)
{
	buckets();
}

/* Makes a locked lane less likely to be evicted. */
void
sbmsg_session_lane_credit(Lane *lane, int64 worth)
{
	SessionLane *session = (SessionLane *) lane;

	Assert(locked_bucket != NULL && locked_bucket->number == bucket_number(&session->key));
	Assert(worth > 0);
	session->worth = (int) Min(session->worth + worth, MAX_WORTH);
}

/* Unlocks a session's lane.  No pointer into it is good afterwards. */
void
sbmsg_session_lane_unlock(Lane *lane)
{
	Assert(locked_bucket != NULL &&
		   locked_bucket->number == bucket_number(&((SessionLane *) lane)->key));
	dshash_release_lock(buckets(), locked_bucket);
	locked_bucket = NULL;
}

static void
forget_database(Oid database, Oid spared_installation)
{
	dshash_seq_status scan;
	Bucket *bucket;

	dshash_seq_init(&scan, buckets(), true);
	while ((bucket = dshash_seq_next(&scan)) != NULL)
	{
		dsa_pointer *link = &bucket->first;

		while (DsaPointerIsValid(*link))
		{
			SessionLane *each = lane_at(*link);

			if (each->key.database == database && each->key.installation != spared_installation)
				evict(link);
			else
				link = &each->next;
		}
		if (!DsaPointerIsValid(bucket->first))
		{
			dshash_delete_current(&scan);
			sbmsg_shared_table_note_deleted(buckets());
		}
	}
	dshash_seq_term(&scan);
}

/* Registers the subject. */
void
sbmsg_session_lanes_init(void)
{
	static Subject subject = {.forget_database = forget_database};

	sbmsg_subject_register(&subject);
}
