/*
 * incoming.h
 *		From an HTTP request to sb.send().
 */
#ifndef SBMSG_GATEWAY_REST_INCOMING_H
#define SBMSG_GATEWAY_REST_INCOMING_H

#include "db/job.h"
#include "http/request.h"

/*
 * Adds one query that sends the request's message, or those of its batch in order, and says how
 * many they are.  On failure the job is fit only to be freed.
 */
extern bool incoming_add_send(Job *job, const char *entity, const HttpRequest *request,
							  size_t *count, Failure *failure);

#endif
