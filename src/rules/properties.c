/*
 * properties.c
 *		Checking and merging a message's properties.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "compat.h"
#include "errors.h"
#include "rules/json.h"
#include "rules/properties.h"

const char *const sbmsg_text_field_names[NUM_TEXT_FIELDS] = {
	[FIELD_MESSAGE_ID] = "message_id",		 [FIELD_CORRELATION_ID] = "correlation_id",
	[FIELD_SESSION_ID] = "session_id",		 [FIELD_SUBJECT] = "subject",
	[FIELD_CONTENT_TYPE] = "content_type",	 [FIELD_TO_ADDRESS] = "to_address",
	[FIELD_REPLY_TO] = "reply_to",			 [FIELD_REPLY_TO_SESSION_ID] = "reply_to_session_id",
	[FIELD_PARTITION_KEY] = "partition_key",
};

static Jsonb *
null_if_empty(Jsonb *object)
{
	return object != NULL && JB_ROOT_COUNT(object) > 0 ? object : NULL;
}

/* Raises an error about the named argument unless it is an object of scalars, or NULL. */
void
sbmsg_check_flat_object(Jsonb *object, const char *argument)
{
	uint32 count;

	if (object == NULL)
		return;
	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be a JSON object", argument),
				 errhint("Write it as {\"name\": value, ...}.")));

	/* An object's entries are its keys, then its values in the same order. */
	count = JB_ROOT_COUNT(object);
	for (uint32 i = 0; i < count; i++)
	{
		if (JBE_ISCONTAINER(object->root.children[count + i]))
		{
			JsonbIterator *members = sbmsg_json_members(object);
			JsonbValue name;
			JsonbValue value;

			while (sbmsg_json_next_member(&members, &name, &value) && IsAJsonbScalar(&value))
				CHECK_FOR_INTERRUPTS();
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("\"%s\" in %s cannot be an array or an object", sbmsg_json_excerpt(&name), argument),
					 errhint("Use a string, a number, a boolean or null.")));
		}
	}
}

/* Refuses a flat object that has a number of too many digits.  The object may be NULL. */
void
sbmsg_check_numbers(Jsonb *object, const char *argument, int sqlstate)
{
	JsonbIterator *members = sbmsg_json_members(object);
	JsonbValue name;
	JsonbValue value;

	while (sbmsg_json_next_member(&members, &name, &value))
	{
		if (value.type == jbvNumeric && sbmsg_json_number_is_long(value.val.numeric))
			ereport(ERROR,
					(errcode(sqlstate),
					 errmsg("\"%s\" in %s has too many digits", sbmsg_json_excerpt(&name), argument),
					 errhint(NUMBER_DIGITS_HINT)));
	}
}

/* Returns the type that one member of property_types names, or raises an error. */
const PropertyType *
sbmsg_checked_type(const JsonbValue *name, const JsonbValue *type_name)
{
	const PropertyType *type = NULL;

	if (type_name->type == jbvString)
		type = sbmsg_type_named(type_name->val.string.val, type_name->val.string.len);
	if (type == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("property_types gives \"%s\" an unknown type", sbmsg_json_excerpt(name)),
				 errhint("The types are string, boolean, int8, int16, int32, int64, uint8, uint16, uint32, uint64, "
						 "float, double, decimal, timestamp, duration, uuid, binary, uri and char.")));
	return type;
}

/* Returns the value of a named scalar.  If a type is given, it is an error not to be of it. */
Value
sbmsg_checked_value(const JsonbValue *name, const JsonbValue *json, const PropertyType *type)
{
	Value value;

	if (!sbmsg_value_from_json(json, type, &value))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("value of \"%s\" is not a valid %s", sbmsg_json_excerpt(name), type->name),
				 errhint("%s", type->hint)));
	return value;
}

/*
 * Checks the properties and property_types that a caller gives, either of which may be NULL, and
 * returns them without copying.  Only new properties pass through here, so a limit that is checked
 * here alone cannot stop a message that an earlier release stored.
 */
Properties
sbmsg_properties_make(Jsonb *values, Jsonb *types)
{
	JsonbIterator *members;
	JsonbValue name;
	JsonbValue type_name;

	sbmsg_check_flat_object(values, "properties");
	sbmsg_check_flat_object(types, "property_types");

	/* No message could take these, so refuse them before anybody decodes or merges them. */
	if (sbmsg_properties_bytes((Properties){values}) > MAX_ALL_PROPERTIES_BYTES)
		sbmsg_content_check_limits(&(Content){.properties.values = values});
	sbmsg_check_numbers(values, "properties", ERRCODE_SBMSG_TOO_LARGE);

	members = sbmsg_json_members(types);
	while (sbmsg_json_next_member(&members, &name, &type_name))
	{
		const PropertyType *type = sbmsg_checked_type(&name, &type_name);
		JsonbValue json;

		CHECK_FOR_INTERRUPTS();
		if (!sbmsg_json_find_member(values, &name, &json))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("property_types names \"%s\", which is not in properties", sbmsg_json_excerpt(&name)),
					 errhint("Spell the name the same way in both, letter case included.")));
		sbmsg_checked_value(&name, &json, type);
	}
	return (Properties){.values = null_if_empty(values), .types = null_if_empty(types)};
}

static Jsonb *
overlay(Jsonb *base, Jsonb *changes)
{
	if (base == NULL || changes == NULL)
		return base != NULL ? base : changes;
	return DatumGetJsonbP(
		DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(base), JsonbPGetDatum(changes)));
}

/*
 * Returns the base with the changes added, and may share memory with either.  An overwritten
 * property loses its old type.  No limit is checked.
 */
Properties
sbmsg_properties_merge(Properties base, Properties changes)
{
	JsonbParseState *kept_types = NULL;
	JsonbIterator *members;
	JsonbValue name;
	JsonbValue type_name;
	JsonbValue changed;

	if (changes.values == NULL)
		return base;

	members = sbmsg_json_members(base.types);
	while (sbmsg_json_next_member(&members, &name, &type_name))
	{
		if (!sbmsg_json_find_member(changes.values, &name, &changed))
			sbmsg_json_add_member(&kept_types, name, type_name);
	}
	return (Properties){.values = overlay(base.values, changes.values),
						.types = overlay(sbmsg_json_finish_object(kept_types), changes.types)};
}

static Jsonb *
without(Jsonb *object, const char *name)
{
	if (object == NULL)
		return NULL;
	return null_if_empty(DatumGetJsonbP(
		DirectFunctionCall2(jsonb_delete, JsonbPGetDatum(object), CStringGetTextDatum(name))));
}

/* Returns a copy without the property of exactly that name, if there is one. */
Properties
sbmsg_properties_remove(Properties base, const char *name)
{
	return (Properties){without(base.values, name), without(base.types, name)};
}

/*
 * Returns what properties count for toward the limits: their names and values as stored, which are
 * all of a jsonb object but its header and entries.
 */
Size
sbmsg_properties_bytes(Properties properties)
{
	const Jsonb *values = properties.values;

	return values ? VARSIZE(values) - offsetof(Jsonb, root.children) -
						sizeof(JEntry) * 2 * JB_ROOT_COUNT(values)
				  : 0;
}

static bool
breached(LimitBreach *breach, int sqlstate, char *message)
{
	breach->sqlstate = sqlstate;
	breach->message = message;
	breach->hint = sqlstate == ERRCODE_SBMSG_TOO_LARGE
					   ? "Put large data in the body."
					   : "Use a shorter value, or a hash of this one.";
	return false;
}

static bool
field_within_limits(TextField field, const text *value, LimitBreach *breach)
{
	int length = (int) VARSIZE_ANY_EXHDR(value);
	bool is_id =
		field == FIELD_MESSAGE_ID || field == FIELD_SESSION_ID || field == FIELD_PARTITION_KEY;

	if (is_id && length > MAX_ID_CHARACTERS &&
		pg_mbcharcliplen(VARDATA_ANY(value), length, MAX_ID_CHARACTERS) < length)
		return breached(breach, ERRCODE_INVALID_PARAMETER_VALUE,
						psprintf("%s is longer than %d characters", sbmsg_text_field_names[field],
								 MAX_ID_CHARACTERS));
	if (length > MAX_PROPERTY_BYTES)
		return breached(breach, ERRCODE_SBMSG_TOO_LARGE,
						psprintf("%s takes %d bytes, over the limit of %d",
								 sbmsg_text_field_names[field], length, MAX_PROPERTY_BYTES));
	return true;
}

static bool
each_property_within_limit(Jsonb *values, LimitBreach *breach)
{
	JsonbIterator *members = sbmsg_json_members(values);
	JsonbValue name;
	JsonbValue value;

	while (sbmsg_json_next_member(&members, &name, &value))
	{
		int bytes = name.val.string.len;

		if (value.type == jbvString)
			bytes += value.val.string.len;
		else if (value.type == jbvNumeric)
			bytes += (int) VARSIZE_ANY(value.val.numeric);
		if (bytes > MAX_PROPERTY_BYTES)
			return breached(breach, ERRCODE_SBMSG_TOO_LARGE,
							psprintf("property \"%s\" takes %d bytes, over the limit of %d",
									 sbmsg_json_excerpt(&name), bytes, MAX_PROPERTY_BYTES));
	}
	return true;
}

/*
 * Are the fields and properties within their limits?  If so, *bytes is their size; otherwise
 * *breach says what is wrong.
 */
bool
sbmsg_content_within_limits(const Content *content, Size *bytes, LimitBreach *breach)
{
	Jsonb *values = content->properties.values;
	Size property_bytes = sbmsg_properties_bytes(content->properties);

	*bytes = property_bytes;
	for (int field = 0; field < NUM_TEXT_FIELDS; field++)
	{
		if (content->fields[field] == NULL)
			continue;
		if (!field_within_limits(field, content->fields[field], breach))
			return false;
		*bytes += VARSIZE_ANY_EXHDR(content->fields[field]);
	}

	if (*bytes > MAX_ALL_PROPERTIES_BYTES)
		return breached(breach, ERRCODE_SBMSG_TOO_LARGE,
						psprintf("fields and properties take %zu bytes, over the limit of %d",
								 *bytes, MAX_ALL_PROPERTIES_BYTES));
	return property_bytes <= MAX_PROPERTY_BYTES || each_property_within_limit(values, breach);
}

/*
 * Returns the bytes of the fields and properties, or raises an error if they are past a limit.  The
 * body and the envelope are not counted.
 */
Size
sbmsg_content_check_limits(const Content *content)
{
	Size bytes;
	LimitBreach breach;

	if (!sbmsg_content_within_limits(content, &bytes, &breach))
		ereport(ERROR,
				(errcode(breach.sqlstate),
				 errmsg("%s", breach.message),
				 errhint("%s", breach.hint)));
	return bytes;
}
