/*
 * xml.h
 *		Reading the XML that a client sends.
 *
 * Elements are known by their local names, whatever their namespace.
 */
#ifndef SBMSG_GATEWAY_XML_H
#define SBMSG_GATEWAY_XML_H

#include <libxml/tree.h>

#include "base/failure.h"

#define XML_SCHEMA_INSTANCE "http://www.w3.org/2001/XMLSchema-instance"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(xmlDoc, xmlFreeDoc)

/* Both give NULL for a failure.  The description is the element in an ATOM entry's content. */
extern xmlDoc *xml_parse(Bytes text, Failure *failure);
extern xmlNode *xml_description(xmlDoc *document, Failure *failure);

extern bool xml_is(const xmlNode *element, const char *name);

/* These take NULL for an element that is absent, and then give NULL.  One that is nil is absent. */
extern xmlNode *xml_child(xmlNode *parent, const char *name);
extern char *xml_text(const xmlNode *element);
extern char *xml_type(const xmlNode *element); /* its xsi:type, without the prefix */

/* Gives "true" or "false", or NULL if the text is no boolean. */
extern const char *xml_boolean(const char *text);

#endif
