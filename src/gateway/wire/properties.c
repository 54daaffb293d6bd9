/*
 * properties.c
 *		Application properties, as an AMQP map and as sbmsg's two JSON objects.
 */
#include "wire/properties.h"

#include "wire/decimal.h"
#include "wire/scalar.h"
#include "wire/sections.h"
#include "wire/writer.h"

static bool
is_decimal(const AmqpValue *value)
{
	return value->type >= AMQP_DECIMAL32 && value->type <= AMQP_DECIMAL128;
}

static bool
is_dotnet_decimal(const AmqpValue *value)
{
	return is_decimal(value) && decimal_is_from_dotnet(value->content);
}

/* Whether the value's JSON would be put back as the same value. */
static bool
survives(const AmqpValue *value, const Scalar *scalar)
{
	g_autoptr(GByteArray) echo = NULL;

	/* The usual ones need no trial. */
	if (value->descriptor.data == NULL && value->type <= AMQP_LONG)
		return true;
	if (value->descriptor.data == NULL && value->type == AMQP_STRING)
		return value->content.size == scalar->text->len;

	/* The value is worth keeping, but not its bytes, which other clients would misread. */
	if (is_dotnet_decimal(value))
		return true;

	echo = g_byte_array_new();
	scalar_put(echo, scalar, DIALECT_STANDARD);
	return echo->len == value->encoded.size &&
		   memcmp(echo->data, value->encoded.data, echo->len) == 0;
}

static bool
add_members(const AmqpValue *map, const char *const *skip, GByteArray *originals,
			GString **properties, GString **types, Failure *failure)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	AmqpIterator iterator = amqp_elements(map);
	Scalar scalar = {.text = text};
	AmqpValue key;
	AmqpValue value;

	while (amqp_next(&iterator, &key) && amqp_next(&iterator, &value))
	{
		char *name = amqp_text(&key);

		if (name == NULL)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "The name of a property must be a string without a NUL.");
		if (!g_hash_table_add(names, name))
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "The property \"%.100s\" is given twice.", name);
		if (skip != NULL && g_strv_contains(skip, name))
			continue;
		if (amqp_is_compound(&value))
			return failure_set(
				failure, FAILURE_BAD_ARGUMENT,
				"The property \"%.100s\" cannot be a list, a map or an array. Put nested data in the body.",
				name);

		if (originals != NULL)
			scalar_from_amqp(&value, &scalar);
		else
			scalar_from_amqp_alone(&value, &scalar);
		flat_json_add(properties, name, scalar.kind, text->str);
		if (scalar.type != NULL)
			flat_json_add(types, name, KIND_STRING, scalar.type);
		if (originals != NULL && !survives(&value, &scalar))
		{
			amqp_put_string(originals, name);
			amqp_put_value(originals, &value);
		}
	}
	return true;
}

static bool
convert(const AmqpValue *map, const char *const *skip, GByteArray *originals, char **properties,
		char **types, Failure *failure)
{
	g_autoptr(GString) property_object = NULL;
	g_autoptr(GString) type_object = NULL;

	*properties = NULL;
	*types = NULL;
	if (map->type != AMQP_MAP && map->type != AMQP_NULL)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "Properties must be a map.");
	if (map->content.size > MAX_HEADER_BYTES)
		return failure_set(failure, FAILURE_TOO_LARGE,
						   "The properties take %zu bytes, over the limit of %zu.",
						   map->content.size, MAX_HEADER_BYTES);
	if (map->count > 0 &&
		!add_members(map, skip, originals, &property_object, &type_object, failure))
		return false;
	*properties = flat_json_finish(&property_object);
	*types = flat_json_finish(&type_object);
	return true;
}

bool
properties_to_json(const AmqpValue *map, const char *const *skip, char **properties, char **types,
				   Failure *failure)
{
	return convert(map, skip, NULL, properties, types, failure);
}

bool
properties_to_json_exactly(const AmqpValue *map, GByteArray *originals, char **properties,
						   char **types, Failure *failure)
{
	return convert(map, NULL, originals, properties, types, failure);
}

/* These two give a table by property name, or NULL if it would be empty. */
static GHashTable *
index_types(const char *types, GString *name, GString *type)
{
	GHashTable *table = NULL;
	JsonKind kind;

	while (flat_json_next(&types, name, &kind, type))
	{
		if (table == NULL)
			table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
		g_hash_table_replace(table, g_strdup(name->str), g_strdup(type->str));
	}
	return table;
}

static GHashTable *
index_originals(const AmqpValue *originals)
{
	AmqpIterator iterator = amqp_elements(originals);
	GHashTable *table = NULL;
	AmqpValue key;
	AmqpValue value;

	while (amqp_next(&iterator, &key) && amqp_next(&iterator, &value))
	{
		char *name = amqp_is_compound(&value) ? NULL : amqp_text(&key);

		if (name == NULL)
			continue;
		if (table == NULL)
			table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
		g_hash_table_replace(table, name, g_memdup2(&value, sizeof(value)));
	}
	return table;
}

static bool
agrees(const AmqpValue *original, const Scalar *current)
{
	g_autoptr(GString) text = g_string_new(NULL);
	Scalar former = {.text = text};

	scalar_from_amqp(original, &former);
	return scalar_equal(&former, current);
}

static bool
can_read(Dialect dialect, const AmqpValue *value)
{
	if (is_decimal(value))
		return dialect_reads_standard_decimals(dialect);
	return value->type != AMQP_CHAR || dialect_reads_chars(dialect);
}

/* The original may be NULL. */
static void
put_value(GByteArray *out, Scalar *scalar, const AmqpValue *original, Dialect dialect)
{
	/* Only version 0.1.0 kept such an original, and it stored the value as a zero. */
	if (original != NULL && is_dotnet_decimal(original) && scalar->kind == KIND_NUMBER &&
		strspn(scalar->text->str, "0.") == scalar->text->len)
	{
		scalar_from_amqp(original, scalar);
		original = NULL;
	}
	if (original != NULL && can_read(dialect, original) && agrees(original, scalar))
		amqp_put_value(out, original);
	else
		scalar_put(out, scalar, dialect);
}

void
properties_put_exactly(GByteArray *out, const char *properties, const char *types,
					   const AmqpValue *originals, Dialect dialect)
{
	g_autoptr(GString) name = g_string_new(NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GHashTable) type_of = index_types(types, name, text);
	g_autoptr(GHashTable) original_of = index_originals(originals);
	size_t map = amqp_open(out, AMQP_MAP);
	Scalar scalar = {.text = text};

	while (flat_json_next(&properties, name, &scalar.kind, text))
	{
		const AmqpValue *original =
			original_of ? g_hash_table_lookup(original_of, name->str) : NULL;

		scalar.type = type_of ? g_hash_table_lookup(type_of, name->str) : NULL;
		amqp_put_string(out, name->str);
		put_value(out, &scalar, original, dialect);
	}
	amqp_close(out, map);
}

void
properties_put(GByteArray *out, const char *properties, const char *types, Dialect dialect)
{
	properties_put_exactly(out, properties, types, &(AmqpValue){0}, dialect);
}
