/*
 * settlement.c
 *		The query that settles a locked message.
 */
#include "db/array.h"
#include "wire/properties.h"
#include "sql/settlement.h"

#define REASON_KEY "DeadLetterReason"
#define DESCRIPTION_KEY "DeadLetterErrorDescription"

#define CHANGES "properties => $2, property_types => $3"
#define FOR_EACH_TOKEN " FROM unnest($1::uuid[]) token"

static const char *const queries[] = {
	[SETTLE_COMPLETE] = "SELECT sb.complete(token)" FOR_EACH_TOKEN,
	[SETTLE_ABANDON] = "SELECT sb.abandon(token, " CHANGES ")" FOR_EACH_TOKEN,
	[SETTLE_RELEASE] = "SELECT sb.release(token)" FOR_EACH_TOKEN,
	[SETTLE_DEFER] = "SELECT sb.defer(token, " CHANGES ")" FOR_EACH_TOKEN,
	[SETTLE_DEAD_LETTER] =
		"SELECT sb.dead_letter(token, " CHANGES ", reason => $4, description => $5)" FOR_EACH_TOKEN,
};

static bool
add_changes(Job *job, const AmqpValue *changes, const char *const *skip, Failure *failure)
{
	g_autofree char *properties = NULL;
	g_autofree char *types = NULL;

	if (!properties_to_json(changes, skip, &properties, &types, failure))
		return false;
	job_text(job, properties);
	job_text(job, types);
	return true;
}

/*
 * A dead letter's reason or description: the one given, or else that key of the
 * changes.  It often quotes the input that could not be handled, and to refuse it
 * would keep that message in its queue.  So what SQL cannot hold becomes U+FFFD.
 */
static bool
add_detail(Job *job, const AmqpValue *given, const AmqpValue *changes, const char *key,
		   Failure *failure)
{
	AmqpValue value = given->type != AMQP_NULL ? *given : amqp_lookup(changes, key);
	g_autofree char *text = NULL;

	if (amqp_is_text(&value) || value.type == AMQP_BINARY)
		text = g_utf8_make_valid((const char *) value.content.data, (gssize) value.content.size);
	else if (value.type != AMQP_NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "%s must be a string.", key);
	job_text(job, text);
	return true;
}

bool
settlement_add_all(Job *job, const Settlement *settlement, GByteArray *lock_tokens,
				   Failure *failure)
{
	static const char *const details[] = {REASON_KEY, DESCRIPTION_KEY, NULL};
	const AmqpValue *changes = &settlement->changes;

	job_query(job, queries[settlement->kind]);
	job_array(job, lock_tokens);

	if (settlement->kind == SETTLE_COMPLETE || settlement->kind == SETTLE_RELEASE)
		return true;
	if (settlement->kind != SETTLE_DEAD_LETTER)
		return add_changes(job, changes, NULL, failure);
	return add_changes(job, changes, details, failure) &&
		   add_detail(job, &settlement->reason, changes, REASON_KEY, failure) &&
		   add_detail(job, &settlement->description, changes, DESCRIPTION_KEY, failure);
}

bool
settlement_add(Job *job, const Settlement *settlement, Bytes lock_token, Failure *failure)
{
	GByteArray *lock_tokens = array_new(ELEMENT_UUID);

	array_add(lock_tokens, lock_token);
	return settlement_add_all(job, settlement, lock_tokens, failure);
}
