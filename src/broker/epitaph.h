/*
 * epitaph.h
 *		What a dead letter says of its cause.
 */
#ifndef SBMSG_EPITAPH_H
#define SBMSG_EPITAPH_H

#include "store/message.h"

/* The content must be detoasted. */
extern void sbmsg_mark_dead(Content *content, Troubles *troubles, int32 *size, const char *reason, const char *description);
extern void sbmsg_unmark_dead(Content *content, Troubles *troubles, int32 *size);

#endif
