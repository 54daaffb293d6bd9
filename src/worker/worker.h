/*
 * worker.h
 *		The process that does, for one database, what nobody is calling for.
 */
#ifndef SBMSG_WORKER_WORKER_H
#define SBMSG_WORKER_WORKER_H

/* Settings, in milliseconds. */
extern int sbmsg_audit_interval;
extern int sbmsg_worker_idle_timeout;

extern PGDLLEXPORT void sbmsg_worker_main(Datum database);
extern void sbmsg_worker_stand_in(void);

#endif
