/*
 * authorization.c
 *		Azure's description of an entity's authorization rules.
 */
#include "admin/authorization.h"
#include "admin/objects.h"

#define MAX_RULES 12
#define KEY_LENGTH 44

/* The database judges names, but would quote a key that was given in place of one. */
#define MAX_NAME_LENGTH 50

static const struct
{
	const char *element;
	const char *field;
} keys[] = {{"PrimaryKey", "primary_key"}, {"SecondaryKey", "secondary_key"}};

static const char *const azure_rights[] = {"Manage", "Send", "Listen", NULL};

static xmlNode *
first_rule(xmlNode *description)
{
	return xmlFirstElementChild(xml_child(description, "AuthorizationRules"));
}

/* The SDKs leave a key out, or leave it empty, to have one made. */
static char *
key_text(xmlNode *rule, size_t key)
{
	char *text = xml_text(xml_child(rule, keys[key].element));

	if (text != NULL && text[0] == '\0')
		g_clear_pointer(&text, g_free);
	return text;
}

int
authorization_masks_needed(xmlNode *description)
{
	int count = 0;

	for (xmlNode *rule = first_rule(description); rule != NULL; rule = xmlNextElementSibling(rule))
	{
		for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
		{
			g_autofree char *text = key_text(rule, key);

			count += text != NULL;
		}
	}
	return MIN(count, MAX_RULES * (int) G_N_ELEMENTS(keys));
}

/* Gives the mask in hex, with the key XORed into its end; NULL if it is no key. */
static char *
masked_key(const char *key, Bytes mask)
{
	size_t nonce_size = mask.size - KEY_LENGTH;
	size_t length = 0;
	GString *digits;

	g_assert(mask.size > KEY_LENGTH);
	while (g_ascii_isgraph(key[length]))
		length++;
	if (length != KEY_LENGTH || key[length] != '\0')
		return NULL;
	digits = g_string_new(NULL);
	for (size_t i = 0; i < mask.size; i++)
		g_string_append_printf(digits, "%02x",
							   mask.data[i] ^ (i < nonce_size ? 0 : (uint8_t) key[i - nonce_size]));
	return g_string_free(digits, false);
}

static bool
read_rights(xmlNode *element, json_object *rule, Failure *failure)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (xmlNode *right = xmlFirstElementChild(xml_child(element, "Rights")); right != NULL;
		 right = xmlNextElementSibling(right))
	{
		g_autofree char *name = xml_text(right);

		if (name == NULL || !g_strv_contains(azure_rights, name) || strstr(list->str, name) != NULL)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "Rights are Manage, Send and Listen, each once");
		g_string_append_printf(list, "%s%s", list->len > 0 ? ", " : "", name);
	}
	if (list->len == 0)
		return failure_set(failure, FAILURE_BAD_ARGUMENT, "an authorization rule must have Rights");
	if (strstr(list->str, "Manage") != NULL &&
		(strstr(list->str, "Send") == NULL || strstr(list->str, "Listen") == NULL))
		return failure_set(failure, FAILURE_BAD_ARGUMENT,
						   "a rule with the right Manage must also have Send and Listen");
	json_object_object_add(rule, "rights", json_object_new_string(g_string_ascii_down(list)->str));
	return true;
}

/* Moves "mask" on past the rows that it uses. */
static bool
read_rule(xmlNode *element, json_object *rule, Row *mask, Failure *failure)
{
	g_autofree char *name = xml_text(xml_child(element, "KeyName"));

	if (name == NULL || strlen(name) > MAX_NAME_LENGTH || strchr(name, '=') != NULL)
		return failure_set(
			failure, FAILURE_BAD_ARGUMENT,
			"a rule must have a KeyName of at most %d letters, digits, \".\", \"-\" and \"_\"",
			MAX_NAME_LENGTH);
	json_object_object_add(rule, "name", json_object_new_string(name));
	for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
	{
		g_autofree char *text = key_text(element, key);
		g_autofree char *masked = NULL;

		if (text == NULL)
			continue;
		g_assert(mask->number < PQntuples(mask->result));
		masked = masked_key(text, row_bytes(*mask, 0));
		mask->number++;
		if (masked == NULL)
			return failure_set(failure, FAILURE_BAD_ARGUMENT,
							   "a %s must be %d characters, as 256 bits are in base64",
							   keys[key].element, KEY_LENGTH);
		json_object_object_add(rule, keys[key].field, json_object_new_string(masked));
	}
	return read_rights(element, rule, failure);
}

char *
authorization_read(xmlNode *description, const PGresult *masks, Failure *failure)
{
	g_autoptr(json_object) rules = json_object_new_array();
	Row mask = {masks, 0};

	if (xmlChildElementCount(xml_child(description, "AuthorizationRules")) > MAX_RULES)
	{
		failure_set(failure, FAILURE_BAD_ARGUMENT,
					"an entity can have at most %d authorization rules", MAX_RULES);
		return NULL;
	}
	for (xmlNode *element = first_rule(description); element != NULL;
		 element = xmlNextElementSibling(element))
	{
		json_object *rule = json_object_new_object();

		json_object_array_add(rules, rule);
		if (!read_rule(element, rule, &mask, failure))
			return NULL;
	}
	return g_strdup(json_object_to_json_string(rules));
}

static void
write_rights(xmlNode *element, const char *list)
{
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	for (char **name = names; *name != NULL; name++)
	{
		g_strstrip(*name);
		**name = g_ascii_toupper(**name);
		atom_add(element, "AccessRights", *name);
	}
}

void
authorization_write(xmlNode *element, const char *rules)
{
	g_autoptr(json_object) array = json_tokener_parse(rules ? rules : "[]");

	for (size_t i = 0; i < json_object_array_length(array); i++)
	{
		json_object *rule = json_object_array_get_idx(array, i);
		xmlNode *shown = atom_add(element, "AuthorizationRule", NULL);

		atom_set(shown, "i:type", "SharedAccessAuthorizationRule");
		atom_add(shown, "ClaimType", "SharedAccessKey");
		atom_add(shown, "ClaimValue", "None");
		write_rights(atom_add(shown, "Rights", NULL), json_text_of(rule, "rights"));
		atom_add(shown, "KeyName", json_text_of(rule, "name"));
		for (size_t key = 0; key < G_N_ELEMENTS(keys); key++)
		{
			if (json_text_of(rule, keys[key].field) != NULL)
				atom_add(shown, keys[key].element, json_text_of(rule, keys[key].field));
		}
	}
}
