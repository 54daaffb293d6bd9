/*
 * description.h
 *		Azure's description of a queue, topic or subscription.
 *
 * A row has the columns of sb.entities, and figures named in description.c.
 */
#ifndef SBMSG_GATEWAY_DESCRIPTION_H
#define SBMSG_GATEWAY_DESCRIPTION_H

#include "admin/atom.h"
#include "db/row.h"

typedef enum Kind
{
	KIND_QUEUE,
	KIND_TOPIC,
	KIND_SUBSCRIPTION,
	NUM_KINDS
} Kind;

/* As in sb.entities. */
extern const char *kind_name(Kind kind);
extern Kind kind_of_row(Row row);

extern const char *description_name(Kind kind);

/* Gives NUM_KINDS for an element that describes no entity. */
extern Kind description_kind(const xmlNode *description);

/*
 * Gives a new JSON object with the settings in which the description differs
 * from the entity as it is shown, or from a new one if "current" is NULL.  Null
 * stands for none.  So whatever the description rounds off is left as it is.
 */
extern char *description_read(xmlNode *description, const Row *current, Failure *failure);

/* Forwards are shown as URLs, which begin with the given one. */
extern void description_write(xmlNode *description, Row row, const char *namespace_url);

#endif
