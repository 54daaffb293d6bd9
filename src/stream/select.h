/*
 * select.h
 *		What a stream's rules make of one row of its topic's log.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STREAM_SELECT_H
#define SBMSG_STREAM_SELECT_H

#include "model/log_position.h"
#include "routing/topic.h"
#include "storage/published.h"

/* A stream, with what it takes to apply its rules. */
typedef struct Selector
{
	Store *store;
	const Entity *stream;
	const Entity *topic;
	const StreamRules *rules;
} Selector;

/* The key of the one copy that all the rules without an action share. */
#define PLAIN_COPY 0

/* A message for the stream's reader, or one that a rule has failed on. */
typedef struct StreamCopy
{
	Message message;

	/*
	 * Tells it from the row's other copies, however the rules change: a hash of the name of the
	 * rule whose action has made it or that has failed, or PLAIN_COPY.
	 */
	int64 key;

	const char *failure; /* its dead_letter_reason, or NULL if no rule has failed */
	const char *error;
} StreamCopy;

extern bool sbmsg_selector_init(Selector *selector, Store *store, const Entity *stream);
extern List *sbmsg_selector_copies(const Selector *selector, LogRow *row, CopySet done);

#endif
