/*
 * annotations.c
 *		A message's three maps of annotations: which are the sender's, and which
 *		are the broker's.
 *
 * No key may pass for one of the broker's in a client's eyes.  The JavaScript
 * SDK turns any key into a string, clears the high bit of a symbol's bytes,
 * and looks inside "__proto__" for a key that is missing.
 */
#include "wire/annotations.h"

#include <inttypes.h>

#include "wire/writer.h"

static const char *const reserved_keys[] = {
	ANNOTATION_SEQUENCE_NUMBER, ANNOTATION_ENQUEUE_SEQUENCE_NUMBER,
	ANNOTATION_ENQUEUED_TIME,	ANNOTATION_LOCKED_UNTIL,
	ANNOTATION_MESSAGE_STATE,	ANNOTATION_DEAD_LETTER_SOURCE,
	ANNOTATION_SCHEDULED_TIME,	ANNOTATION_PARTITION_KEY,
	ANNOTATION_LOCK_TOKEN,		"__proto__",
};

static bool
is_reserved(SectionCode code, const AmqpValue *key)
{
	if (code == SECTION_FOOTER || !amqp_is_text(key))
		return false;
	if (code == SECTION_DELIVERY_ANNOTATIONS)
		return bytes_spell(key->content, ANNOTATION_LOCK_TOKEN);
	for (size_t i = 0; i < G_N_ELEMENTS(reserved_keys); i++)
	{
		if (bytes_spell(key->content, reserved_keys[i]))
			return true;
	}
	return false;
}

/* A new string; NULL if the key is not allowed. */
static char *
spell_key(const AmqpValue *key)
{
	g_autofree char *text = amqp_text(key);

	if (key->descriptor.data != NULL)
		return NULL;
	if (key->type == AMQP_ULONG)
		return g_strdup_printf("%" PRIu64, key->bits);
	return text != NULL && g_str_is_ascii(text) ? g_steal_pointer(&text) : NULL;
}

bool
annotations_check(const AmqpValue *map, Failure *failure)
{
	g_autoptr(GHashTable) seen = NULL;
	AmqpIterator iterator = amqp_elements(map);
	AmqpValue key;
	AmqpValue value;

	if (map->count == 0)
		return true;
	seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	while (amqp_next(&iterator, &key) && amqp_next(&iterator, &value))
	{
		char *spelled = spell_key(&key);

		if (spelled == NULL)
			return failure_set(failure, FAILURE_MALFORMED,
							   "The key of an annotation must be an ASCII symbol or a ulong.");
		if (!g_hash_table_add(seen, spelled))
			return failure_set(failure, FAILURE_MALFORMED,
							   "The annotation \"%.100s\" is given twice.", spelled);
	}
	return true;
}

void
annotations_put_members(GByteArray *out, SectionCode code, const AmqpValue *map)
{
	AmqpIterator iterator = amqp_elements(map);
	AmqpValue key;
	AmqpValue value;

	while (amqp_next(&iterator, &key) && amqp_next(&iterator, &value))
	{
		if (is_reserved(code, &key))
			continue;
		if (amqp_is_text(&key))
			amqp_put_bytes(out, AMQP_SYMBOL, key.content);
		else
			amqp_put_value(out, &key);
		amqp_put_value(out, &value);
	}
}

void
annotations_put_section(GByteArray *out, SectionCode code, const AmqpValue *map)
{
	size_t start = out->len;
	size_t opened;
	size_t members;

	if (map->count == 0)
		return;
	amqp_put_descriptor(out, code);
	opened = amqp_open(out, AMQP_MAP);
	members = out->len;
	annotations_put_members(out, code, map);
	if (out->len == members)
		g_byte_array_set_size(out, start);
	else
		amqp_close(out, opened);
}
