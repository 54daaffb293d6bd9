/*
 * annotations.h
 *		A message's three maps of annotations: which are the sender's, and which
 *		are the broker's.
 */
#ifndef SBMSG_GATEWAY_ANNOTATIONS_H
#define SBMSG_GATEWAY_ANNOTATIONS_H

#include "wire/sections.h"

#define ANNOTATION_SEQUENCE_NUMBER "x-opt-sequence-number"
#define ANNOTATION_ENQUEUE_SEQUENCE_NUMBER "x-opt-enqueue-sequence-number"
#define ANNOTATION_ENQUEUED_TIME "x-opt-enqueued-time"
#define ANNOTATION_LOCKED_UNTIL "x-opt-locked-until"
#define ANNOTATION_MESSAGE_STATE "x-opt-message-state"
#define ANNOTATION_DEAD_LETTER_SOURCE "x-opt-deadletter-source"
#define ANNOTATION_SCHEDULED_TIME "x-opt-scheduled-enqueue-time"
#define ANNOTATION_LOCK_TOKEN "x-opt-lock-token"
#define ANNOTATION_PARTITION_KEY "x-opt-partition-key"

/* JMS's way to schedule a message.  It is the sender's, and is delivered too. */
#define ANNOTATION_DELIVERY_TIME "x-opt-delivery-time"

/* Every message from JMS has this one. */
#define ANNOTATION_JMS_TYPE "x-opt-jms-msg-type"

/* Refuses keys that are repeated, or are neither ASCII text nor a ulong.  The map may be a null. */
extern bool annotations_check(const AmqpValue *map, Failure *failure);

/*
 * Appends the keys and values of a checked map, less those that are the broker's in that section.
 */
extern void annotations_put_members(GByteArray *out, SectionCode code, const AmqpValue *map);

/* Appends them as a section, unless there are none. */
extern void annotations_put_section(GByteArray *out, SectionCode code, const AmqpValue *map);

#endif
