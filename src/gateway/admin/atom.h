/*
 * atom.h
 *		Writing the XML of a response.
 *
 * Whatever is given as text stays text.  A character that XML cannot hold
 * is written as U+FFFD.
 */
#ifndef SBMSG_GATEWAY_ATOM_H
#define SBMSG_GATEWAY_ATOM_H

#include "admin/xml.h"

/* A new document is reached through any of its elements, and is the caller's to free. */
extern xmlNode *atom_feed(const char *url, const char *title, const char *next_url);

/* Returns the entry's empty description.  With no feed, the entry is a document. */
extern xmlNode *atom_entry(xmlNode *feed, const char *url, const char *title,
						   const char *description_name);

extern xmlDoc *atom_error(int status, const char *detail);

/* With NULL for the text, the element is empty. */
extern xmlNode *atom_add(xmlNode *parent, const char *name, const char *text);
extern void atom_add_number(xmlNode *parent, const char *name, int64_t number);
extern void atom_add_time(xmlNode *parent, const char *name, int64_t unix_milliseconds);
extern void atom_set(xmlNode *element, const char *attribute, const char *text);

/* The text as a client will read it. */
extern char *atom_legible(const char *text);
extern bool atom_can_hold(const char *text);

extern char *atom_text(xmlDoc *document);

#endif
