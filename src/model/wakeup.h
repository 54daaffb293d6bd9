/*
 * wakeup.h
 *		When somebody who found nothing to do should look again.
 */
#ifndef SBMSG_MODEL_WAKEUP_H
#define SBMSG_MODEL_WAKEUP_H

#include "clock.h"

/* When a lane will next deserve a look, for those who sleep. */
typedef struct NextWakeup
{
	TimestampTz due;
	bool blocked;  /* an open transaction decides over some row */
	bool prepared; /* ... and is prepared, so its end will wake nobody */
} NextWakeup;

#define NO_WAKEUP ((NextWakeup){.due = NEVER})

#endif
