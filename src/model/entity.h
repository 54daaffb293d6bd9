/*
 * entity.h
 *		A queue, topic or subscription, as a call sees it.
 */
#ifndef SBMSG_MODEL_ENTITY_H
#define SBMSG_MODEL_ENTITY_H

#include "model/duration.h"
#include "model/ids.h"

typedef enum EntityKind
{
	KIND_QUEUE = 1 << 0,
	KIND_TOPIC = 1 << 1,
	KIND_SUBSCRIPTION = 1 << 2
} EntityKind;

/* The subqueues that can forward are the first so many: the main one, and the dead letters. */
#define NUM_FORWARDS 2

/* What the hot path needs of a queue, topic or subscription. */
typedef struct Entity
{
	EntityId id;
	EntityId root; /* a subscription's topic; otherwise the entity itself */
	EntityKind kind;
	char *path;

	/* The settings, from the table in settings.c.  Zero and NULL stand for none. */
	Duration lock_duration;
	Duration retry_delay;
	Duration retry_delay_max;
	Duration default_ttl;
	Duration duplicate_window;
	Duration auto_delete_on_idle;
	Duration retain;
	double max_rate;
	int64 max_size_bytes;
	int32 max_message_bytes;
	int32 max_delivery_count;
	bool dead_letter_on_expiry;
	bool dead_letter_on_filter_error;
	bool requires_session;
	bool express;
	bool temporary;
	bool paused;
	bool is_stream;
	bool non_durable; /* these two are of subscriptions */
	bool unshared;
	bool send_disabled;
	bool receive_disabled;
	char *forward_to;
	char *forward_dead_letters_to;
	EntityId forward_ids[NUM_FORWARDS]; /* see entity/forward.c */

	/* The subscription is owed what its topic has retained since then; see history/start.c. */
	bool has_start;
	TimestampTz start_at;
} Entity;

/* Returns the word for a kind, both in messages and in the entity table. */
static inline const char *
sbmsg_entity_kind_name(EntityKind kind)
{
	if (kind == KIND_QUEUE)
		return "queue";
	return kind == KIND_TOPIC ? "topic" : "subscription";
}

/* The path to which a subqueue's messages move on, or NULL. */
static inline const char *
sbmsg_forward_target(const Entity *entity, Subqueue subqueue)
{
	if (subqueue == SUBQUEUE_MAIN)
		return entity->forward_to;
	return subqueue == SUBQUEUE_DEAD ? entity->forward_dead_letters_to : NULL;
}

#endif
