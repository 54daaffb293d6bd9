/*
 * plain_json.h
 *		Turns JSON as people save it into JSON as PostgreSQL parses it.
 */
#ifndef SBMSG_API_PLAIN_JSON_H
#define SBMSG_API_PLAIN_JSON_H

extern void sbmsg_document_make_plain(char *json);

#endif
