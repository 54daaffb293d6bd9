/*
 * authorization.h
 *		Azure's description of an entity's authorization rules.
 */
#ifndef SBMSG_GATEWAY_AUTHORIZATION_H
#define SBMSG_GATEWAY_AUTHORIZATION_H

#include "admin/atom.h"
#include "db/row.h"

/* How many results of sb.new_key_mask() it takes to read an entity's description. */
extern int authorization_masks_needed(xmlNode *description);

/*
 * Gives a new JSON array for sb.set_authorization_rules(), or NULL for a failure.  Each key
 * is masked with one of the rows, so the server may log the array.  No failure quotes a key.
 */
extern char *authorization_read(xmlNode *description, const PGresult *masks, Failure *failure);

/*
 * Fills the element AuthorizationRules from the result of sb.authorization_rules(), which may be
 * NULL.
 */
extern void authorization_write(xmlNode *element, const char *rules);

#endif
