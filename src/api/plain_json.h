/*
 * plain_json.h
 *		Turns JSON as people save it into JSON as PostgreSQL parses it.
 */
#ifndef SBMSG_API_PLAIN_JSON_H
#define SBMSG_API_PLAIN_JSON_H

extern void sbmsg_make_json_plain(char *json);

#endif
