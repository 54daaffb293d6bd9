/*
 * requirements.h
 *		What can be said of a rule without a message: the equalities that it
 *		requires, and when it can fail.
 */
#ifndef SBMSG_REQUIREMENTS_H
#define SBMSG_REQUIREMENTS_H

#include "rules/tree.h"

/* The rule may fail if the property has a value of another family. */
typedef struct Expectation
{
	const Reference *property;
	ValueKind family;
} Expectation;

/*
 * A rule neither matches a message nor fails on it if one of its choices has
 * no true equality, every expectation is met, and no needed property is
 * missing or null.
 */
typedef struct Requirements
{
	List *choices;		/* each a List of Equality */
	List *expectations; /* of Expectation */
	List *needed;		/* of Reference */
} Requirements;

extern Requirements sbmsg_rule_requirements(const Rule *rule);

#endif
