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

/* Two JSON objects. */
typedef struct Definition
{
	char *settings; /* null stands for none */
	char *options;	/* for sb.set_azure_options() */
} Definition;

extern void definition_clear(Definition *definition);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Definition, definition_clear)

/*
 * Finds the settings in which the description differs from the entity as it is shown,
 * so whatever that rounds off is left as it is.  If "current" is NULL, it describes a
 * new entity of the given name.  The definition must be cleared even after a failure.
 */
extern bool description_read(xmlNode *description, const Row *current, const char *name,
							 Definition *definition, Failure *failure);

/* Forwards are shown as URLs, which begin with the given one unless a client gave another. */
extern void description_write(xmlNode *description, Row row, const char *namespace_url);

/* A new string: a name in lower case, as it was spelt when the row's entity was made. */
extern char *description_spelling(Row row, const char *name);

#endif
