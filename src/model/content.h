/*
 * content.h
 *		What a sender puts in a message: all that a rule can see or change.
 */
#ifndef SBMSG_MODEL_CONTENT_H
#define SBMSG_MODEL_CONTENT_H

#include "utils/jsonb.h"

typedef enum TextField
{
	FIELD_MESSAGE_ID,
	FIELD_CORRELATION_ID,
	FIELD_SESSION_ID,
	FIELD_SUBJECT,
	FIELD_CONTENT_TYPE,
	FIELD_TO_ADDRESS,
	FIELD_REPLY_TO,
	FIELD_REPLY_TO_SESSION_ID,
	FIELD_PARTITION_KEY
} TextField;

#define NUM_TEXT_FIELDS (FIELD_PARTITION_KEY + 1)

/* A flat object of scalars, and the types that JSON cannot express. */
typedef struct Properties
{
	Jsonb *values; /* NULL if there are none */
	Jsonb *types;  /* property name to type name; NULL if there are none */
} Properties;

/* Nothing here is compressed or external; texts may have short headers. */
typedef struct Content
{
	text *fields[NUM_TEXT_FIELDS]; /* NULL where unset */
	Properties properties;
	struct varlena *body;
	bool body_is_binary;
	bytea *envelope; /* or NULL */
} Content;

#endif
