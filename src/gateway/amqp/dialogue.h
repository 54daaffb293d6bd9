/*
 * dialogue.h
 *		Keeping frames that come out of turn from Proton.
 *
 * Proton trusts its peer.  Some such frames end the process in an assertion,
 * and others make it fall silent while it goes on taking input.
 */
#ifndef SBMSG_GATEWAY_DIALOGUE_H
#define SBMSG_GATEWAY_DIALOGUE_H

#include "amqp/frame.h"

/* What the client has begun and not ended.  Zeroed, it has said nothing. */
typedef struct Dialogue
{
	GHashTable *channels; /* NULL before the open */
} Dialogue;

/* The transfers that a session will take, as the client last said. */
typedef struct SessionWindow
{
	uint32_t next_id;
	uint32_t size;
} SessionWindow;

/* Takes note of the client's next frame, or refuses it. */
extern bool dialogue_admit(Dialogue *dialogue, const Frame *frame, Failure *failure);
extern void dialogue_clear(Dialogue *dialogue);

/* The channel must have a session. */
extern SessionWindow dialogue_window(const Dialogue *dialogue, uint16_t channel);

#endif
