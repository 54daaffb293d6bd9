/*
 * name.h
 *		Property names, which ignore letter case.
 */
#ifndef SBMSG_NAME_H
#define SBMSG_NAME_H

typedef struct PropertyName
{
	const char *spelling; /* not terminated */
	int length;
	uint64 hash; /* the same in any letter case */
} PropertyName;

extern PropertyName sbmsg_name_make(const char *spelling, int length);
extern bool sbmsg_names_match(const PropertyName *left, const PropertyName *right);

static inline bool
names_are_identical(const PropertyName *left, const PropertyName *right)
{
	return left->hash == right->hash && left->length == right->length &&
		   memcmp(left->spelling, right->spelling, left->length) == 0;
}

/* Is this the given lower-case ASCII word, in any letter case? */
static inline bool
is_word(const char *spelling, int length, const char *word)
{
	for (int i = 0; i < length; i++)
	{
		if (word[i] == '\0' || pg_ascii_tolower(spelling[i]) != (unsigned char) word[i])
			return false;
	}
	return word[length] == '\0';
}

#endif
