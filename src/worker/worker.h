/*
 * worker.h
 *		The process that does, for one database, what nobody is calling for.
 */
#ifndef SBMSG_WORKER_WORKER_H
#define SBMSG_WORKER_WORKER_H

/* A setting, in milliseconds. */
extern int sbmsg_worker_idle_timeout;

extern PGDLLEXPORT void sbmsg_worker_main(Datum database);

#endif
