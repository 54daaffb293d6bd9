/*
 * property_set.h
 *		User properties in the form that rules read and change.
 */
#ifndef SBMSG_PROPERTY_SET_H
#define SBMSG_PROPERTY_SET_H

#include "model/content.h"
#include "rules/name.h"
#include "rules/property_type.h"

typedef struct Property
{
	PropertyName name;
	JsonbValue json;
	const PropertyType *type; /* NULL unless property_types gives one */
	bool is_decoded;
	Value value; /* read it with sbmsg_property_value */
} Property;

typedef struct PropertySet
{
	MemoryContext context;
	int count;
	int capacity;
	Property *items; /* adding or removing one moves the others */
} PropertySet;

extern PropertySet *sbmsg_property_set_decode(Properties properties);
extern Properties sbmsg_property_set_encode(const PropertySet *set);
extern PropertySet *sbmsg_property_set_copy(const PropertySet *set);

extern Property *sbmsg_property_find(const PropertySet *set, const PropertyName *name);
extern Value sbmsg_property_value(const PropertySet *set, Property *property);
extern Property *sbmsg_property_add(PropertySet *set, PropertyName name);
extern void sbmsg_property_assign(Property *property, Value value, const PropertyType *type);
extern void sbmsg_property_remove(PropertySet *set, const PropertyName *name);

#endif
