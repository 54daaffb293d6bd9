/*
 * tree.h
 *		A compiled rule, and the parse trees in it.
 */
#ifndef SBMSG_TREE_H
#define SBMSG_TREE_H

#include "rules/jms_header.h"
#include "rules/reference.h"

/*
 * A chain of ANDs, of ORs or of arithmetic is one node however long it is, so
 * only nesting makes a tree deep.
 */
typedef enum ExpressionKind
{
	/* Conditions */
	EXPR_OR,
	EXPR_AND,
	EXPR_NOT,
	EXPR_EXISTS,
	EXPR_IS_NULL,
	EXPR_COMPARE,
	EXPR_IN,	   /* the value, then the items */
	EXPR_LIKE,	   /* the value, the pattern and perhaps the escape */
	EXPR_SELECTOR, /* its operand has the meaning of JMS; see selector.c */

	/* Values */
	EXPR_CONSTANT,
	EXPR_PROPERTY,
	EXPR_PROPERTY_NAMED,
	EXPR_JMS_HEADER, /* only in a selector */
	EXPR_NEWID,
	EXPR_PLUS,
	EXPR_MINUS,
	EXPR_ARITHMETIC, /* applied strictly from left to right */

	/* Statements */
	EXPR_SET, /* the property, then the value */
	EXPR_REMOVE
} ExpressionKind;

typedef struct Expression
{
	ExpressionKind kind;
	char joined_by; /* the operator before it, as an operand of arithmetic */
	List *operands;
	union
	{
		struct
		{
			Value constant;
			const PropertyType *declared_type; /* of a parameter, or NULL */
		};
		Reference property;
		JmsHeader header;
		int true_for; /* EXPR_COMPARE: a mask of Orderings */
	};
} Expression;

#define ORDER_UNEQUAL (ORDER_LESS | ORDER_GREATER | ORDER_NONE)

/* One of a correlation filter's conditions. */
typedef struct Equality
{
	Reference property;
	Value value;
} Equality;

/* A message must pass the correlation, the filter and the body filter, in that order. */
struct Rule
{
	char *name;
	Equality *correlation;
	int correlation_length;
	bool filter_computes; /* evaluating it may allocate much */
	bool matches_none;
	Expression *filter;
	JsonPath *body_filter;
	List *action;
};

static inline const Expression *
operand(const Expression *expression, int n)
{
	return list_nth(expression->operands, n);
}

/* Does the comparison need more than = and <> do? */
static inline bool
comparison_needs_order(const Expression *comparison)
{
	return comparison->true_for != ORDER_EQUAL && comparison->true_for != ORDER_UNEQUAL;
}

#endif
