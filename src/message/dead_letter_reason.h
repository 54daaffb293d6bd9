/*
 * dead_letter_reason.h
 *		What a dead letter says of its cause.
 */
#ifndef SBMSG_MESSAGE_DEAD_LETTER_REASON_H
#define SBMSG_MESSAGE_DEAD_LETTER_REASON_H

#include "model/message.h"

extern void sbmsg_dead_letter_reason_set(Content *content, Failures *failures, int32 *size,
										 const char *reason, const char *description);
extern void sbmsg_dead_letter_reason_clear(Content *content, Failures *failures, int32 *size);

#endif
