/*
 * scanner.h
 *		Splits the text of a filter or an action into tokens.
 */
#ifndef SBMSG_SCANNER_H
#define SBMSG_SCANNER_H

#include "compat.h"
#include "rules/value.h"

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD,
	TOKEN_DELIMITED_NAME,
	TOKEN_PARAMETER,
	TOKEN_LITERAL,
	TOKEN_TWO_TO_THE_63, /* an integer only after a minus sign */
	TOKEN_SYMBOL		 /* an operator, punctuation, or any stray character */
} TokenKind;

typedef struct Token
{
	TokenKind kind;
	const char *start;
	int length;
	Value value; /* of a literal; for the three kinds of name, the name */
} Token;

typedef struct Scanner
{
	const char *what; /* "filter" or "action" */
	const char *text;
	Token token; /* the last one read */
} Scanner;

extern void sbmsg_scanner_start(Scanner *scanner, const char *what, const char *text);
extern void sbmsg_scanner_advance(Scanner *scanner);
SBMSG_NORETURN extern void sbmsg_scanner_refuse(const Scanner *scanner, const Token *token,
												int sqlstate, const char *problem,
												const char *hint);
extern void sbmsg_scanner_refuse_token(const Scanner *scanner);

#endif
