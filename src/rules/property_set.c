/*
 * property_set.c
 *		User properties in the form that rules read and change.
 */
#include "postgres.h"

#include "rules/json.h"
#include "rules/property_set.h"

static PropertySet *
create_set(int expected_count)
{
	PropertySet *set = palloc(sizeof(PropertySet));

	set->context = CurrentMemoryContext;
	set->count = 0;
	set->capacity = expected_count + 1;
	set->items = palloc(sizeof(Property) * set->capacity);
	return set;
}

/* Returns a new set, which points into the properties.  Values are decoded on first use. */
PropertySet *
sbmsg_property_set_decode(Properties properties)
{
	PropertySet *set =
		create_set(properties.values != NULL ? (int) JB_ROOT_COUNT(properties.values) : 0);
	JsonbIterator *members = sbmsg_json_members(properties.values);
	JsonbValue name;
	JsonbValue json;

	while (sbmsg_json_next_member(&members, &name, &json))
	{
		Property *property =
			sbmsg_property_add(set, sbmsg_name_make(name.val.string.val, name.val.string.len));
		JsonbValue type_name;

		property->json = json;
		if (sbmsg_json_find_member(properties.types, &name, &type_name))
			property->type = sbmsg_type_named(type_name.val.string.val, type_name.val.string.len);
	}
	return set;
}

/* Returns the set as new JSON objects, in the current memory context. */
Properties
sbmsg_property_set_encode(const PropertySet *set)
{
	JsonbParseState *values = NULL;
	JsonbParseState *types = NULL;

	for (int i = 0; i < set->count; i++)
	{
		const Property *property = &set->items[i];
		JsonbValue name = json_string(property->name.spelling, property->name.length);

		sbmsg_json_add_member(&values, name, property->json);
		if (property->type != NULL)
			sbmsg_json_add_member(
				&types, name,
				json_string(property->type->name, (int) strlen(property->type->name)));
	}
	return (Properties){.values = sbmsg_json_finish_object(values),
						.types = sbmsg_json_finish_object(types)};
}

/* Returns a set that can be changed apart from this one, but shares its names and values. */
PropertySet *
sbmsg_property_set_copy(const PropertySet *set)
{
	PropertySet *copy = create_set(set->count);

	memcpy(copy->items, set->items, sizeof(Property) * set->count);
	copy->count = set->count;
	return copy;
}

/*
 * Returns the property of exactly that name, or else one that differs only in letter case, or NULL.
 * The pointer is good until the set next changes.
 */
Property *
sbmsg_property_find(const PropertySet *set, const PropertyName *name)
{
	Property *other_case = NULL;

	for (int i = 0; i < set->count; i++)
	{
		Property *property = &set->items[i];

		if (property->name.hash != name->hash)
			continue;
		if (names_are_identical(&property->name, name))
			return property;
		if (other_case == NULL && sbmsg_names_match(&property->name, name))
			other_case = property;
	}
	return other_case;
}

/* Returns the value of one of the set's properties, which lasts as long as the set. */
Value
sbmsg_property_value(const PropertySet *set, Property *property)
{
	if (!property->is_decoded)
	{
		MemoryContext caller = MemoryContextSwitchTo(set->context);

		if (!sbmsg_value_from_json(&property->json, property->type, &property->value))
			elog(ERROR, "property does not have its declared type");
		property->is_decoded = true;
		MemoryContextSwitchTo(caller);
	}
	return property->value;
}

/*
 * Appends a property whose value is null, without looking for another of its name.  Earlier
 * pointers into the set become invalid.
 */
Property *
sbmsg_property_add(PropertySet *set, PropertyName name)
{
	if (set->count == set->capacity)
	{
		set->capacity *= 2;
		set->items = repalloc(set->items, sizeof(Property) * set->capacity);
	}
	set->items[set->count] = (Property){.name = name, .json.type = jbvNull};
	return &set->items[set->count++];
}

/* Replaces a property's value, without copying it.  It must fit the type, if one is given. */
void
sbmsg_property_assign(Property *property, Value value, const PropertyType *type)
{
	property->json = sbmsg_value_to_json(value);
	property->type = type != NULL ? type : sbmsg_type_needed_for(value);
	property->value = value;
	property->is_decoded = true;
}

/* Removes a property in every letter case, so that a search for the name then finds nothing. */
void
sbmsg_property_remove(PropertySet *set, const PropertyName *name)
{
	int kept = 0;

	for (int i = 0; i < set->count; i++)
	{
		if (!sbmsg_names_match(&set->items[i].name, name))
			set->items[kept++] = set->items[i];
	}
	set->count = kept;
}
