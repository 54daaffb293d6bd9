/*
 * select.h
 *		What a stream's rules make of one row of its topic's log.
 *
 * Private to this folder.
 */
#ifndef SBMSG_STREAM_SELECT_H
#define SBMSG_STREAM_SELECT_H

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

/* A message for the stream's reader, or one that a rule has failed on. */
typedef struct StreamCopy
{
	Message message;
	const char *failure; /* its dead_letter_reason, or NULL if no rule has failed */
	const char *error;
} StreamCopy;

extern bool sbmsg_selector_init(Selector *selector, Store *store, const Entity *stream);
extern List *sbmsg_selector_copies(const Selector *selector, LogRow *row);

#endif
