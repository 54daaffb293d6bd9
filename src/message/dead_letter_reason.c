/*
 * dead_letter_reason.c
 *		What a dead letter says of its cause.
 *
 * The cause stands in the dead-letter columns.  Rules see only properties, so it is repeated in two
 * of those, which count towards the size of the message.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "clock.h"
#include "message/dead_letter_reason.h"
#include "rules/json.h"
#include "rules/properties.h"

#define REASON_PROPERTY "DeadLetterReason"
#define DESCRIPTION_PROPERTY "DeadLetterErrorDescription"

static JsonbValue
as_json(const char *string)
{
	return json_string(string, (int) strlen(string));
}

static void
set_properties(Content *content, int32 *size, Properties properties)
{
	*size = Max(*size + (int32) sbmsg_properties_bytes(properties) -
					(int32) sbmsg_properties_bytes(content->properties),
				0);
	content->properties = properties;
}

/*
 * Removes all that says why a message was dead-lettered, and adjusts its size.  Where a column is
 * null, a property of that name is the sender's own, and stays.  The content must be detoasted.
 */
void
sbmsg_dead_letter_reason_clear(Content *content, Failures *failures, int32 *size)
{
	if (failures->dead_letter_reason != NULL)
		set_properties(content, size,
					   sbmsg_properties_remove(content->properties, REASON_PROPERTY));
	if (failures->dead_letter_description != NULL)
		set_properties(content, size,
					   sbmsg_properties_remove(content->properties, DESCRIPTION_PROPERTY));
	*failures = (Failures){.last_error = failures->last_error};
}

/*
 * Replaces the reason and description, either of which may be NULL, and notes the time.  The
 * content must be detoasted.
 */
void
sbmsg_dead_letter_reason_set(Content *content, Failures *failures, int32 *size, const char *reason,
							 const char *description)
{
	JsonbParseState *added = NULL;

	sbmsg_dead_letter_reason_clear(content, failures, size);
	failures->dead_lettered_at = sbmsg_now();
	if (reason != NULL)
	{
		sbmsg_json_add_member(&added, as_json(REASON_PROPERTY), as_json(reason));
		failures->dead_letter_reason = cstring_to_text(reason);
	}
	if (description != NULL)
	{
		sbmsg_json_add_member(&added, as_json(DESCRIPTION_PROPERTY), as_json(description));
		failures->dead_letter_description = cstring_to_text(description);
	}
	set_properties(
		content, size,
		sbmsg_properties_merge(content->properties, (Properties){sbmsg_json_finish_object(added)}));
}
