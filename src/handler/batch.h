/*
 * batch.h
 *		One transaction of a handler's worker.
 */
#ifndef SBMSG_HANDLER_BATCH_H
#define SBMSG_HANDLER_BATCH_H

#include "utils/uuid.h"

#include "message/lease.h"
#include "model/wakeup.h"
#include "shmem/area.h"

typedef enum BatchResult
{
	BATCH_WORKED, /* there may be more to do at once */
	BATCH_IDLE,	  /* there is nothing to do before the wake-up */
	BATCH_STOPPED /* this worker can do nothing for the handler, and should exit */
} BatchResult;

extern void sbmsg_batch_init(void);
extern BatchResult sbmsg_batch_run(const SharedKey *handler, NextWakeup *wakeup);
extern void sbmsg_batch_note_exit(void);
extern bool sbmsg_batch_is_calling_for(MailboxId mailbox);
extern pg_uuid_t *sbmsg_batch_session_token(void);
extern bool sbmsg_batch_put_off_close(LockToken session);

#endif
