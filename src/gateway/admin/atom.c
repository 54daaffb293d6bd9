/*
 * atom.c
 *		Writing the XML of a response.
 *
 * The JavaScript SDK goes by prefixes, not by namespaces, so the declarations
 * are written as plain attributes, where Azure has them.
 */
#include <libxml/chvalid.h>

#include "admin/atom.h"

#define ATOM "http://www.w3.org/2005/Atom"
#define SERVICE_BUS "http://schemas.microsoft.com/netservices/2010/10/servicebus/connect"

#define REPLACEMENT_CHARACTER 0xFFFD

char *
atom_legible(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *legible = g_string_new(NULL);

	for (const char *at = valid; *at != '\0'; at = g_utf8_next_char(at))
	{
		gunichar character = g_utf8_get_char(at);

		g_string_append_unichar(legible, xmlIsCharQ(character) ? character : REPLACEMENT_CHARACTER);
	}
	return g_string_free(legible, false);
}

bool
atom_can_hold(const char *text)
{
	g_autofree char *legible = atom_legible(text);

	return strcmp(legible, text) == 0;
}

xmlNode *
atom_add(xmlNode *parent, const char *name, const char *text)
{
	g_autofree char *legible = text ? atom_legible(text) : NULL;

	return xmlNewTextChild(parent, NULL, BAD_CAST name, BAD_CAST legible);
}

void
atom_add_number(xmlNode *parent, const char *name, int64_t number)
{
	g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);

	atom_add(parent, name, text);
}

void
atom_add_time(xmlNode *parent, const char *name, int64_t unix_milliseconds)
{
	g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
	g_autoptr(GDateTime) time = g_date_time_add(epoch, unix_milliseconds * G_TIME_SPAN_MILLISECOND);
	g_autofree char *text = g_date_time_format_iso8601(time ? time : epoch);

	atom_add(parent, name, text);
}

void
atom_set(xmlNode *element, const char *attribute, const char *text)
{
	g_autofree char *legible = atom_legible(text);

	xmlNewProp(element, BAD_CAST attribute, BAD_CAST legible);
}

static xmlNode *
new_root(const char *name)
{
	xmlDoc *document = xmlNewDoc(NULL);
	xmlNode *root = xmlNewDocNode(document, NULL, BAD_CAST name, NULL);

	xmlDocSetRootElement(document, root);
	return root;
}

static void
add_link(xmlNode *parent, const char *relation, const char *url)
{
	xmlNode *link = atom_add(parent, "link", NULL);

	atom_set(link, "rel", relation);
	atom_set(link, "href", url);
}

static void
add_heading(xmlNode *element, const char *url, const char *title)
{
	atom_set(element, "xmlns", ATOM);
	atom_add(element, "id", url);
	atom_set(atom_add(element, "title", title), "type", "text");
	atom_add_time(element, "updated", g_get_real_time() / G_TIME_SPAN_MILLISECOND);
	atom_add(atom_add(element, "author", NULL), "name", "sbmsg");
	add_link(element, "self", url);
}

xmlNode *
atom_feed(const char *url, const char *title, const char *next_url)
{
	xmlNode *feed = new_root("feed");

	add_heading(feed, url, title);
	if (next_url != NULL)
		add_link(feed, "next", next_url);
	return feed;
}

xmlNode *
atom_entry(xmlNode *feed, const char *url, const char *title, const char *description_name)
{
	xmlNode *entry = feed ? atom_add(feed, "entry", NULL) : new_root("entry");
	xmlNode *content;
	xmlNode *description;

	add_heading(entry, url, title);
	content = atom_add(entry, "content", NULL);
	atom_set(content, "type", "application/xml");
	description = atom_add(content, description_name, NULL);
	atom_set(description, "xmlns", SERVICE_BUS);
	atom_set(description, "xmlns:i", XML_SCHEMA_INSTANCE);
	return description;
}

xmlDoc *
atom_error(int status, const char *detail)
{
	xmlNode *error = new_root("Error");

	atom_add_number(error, "Code", status);
	atom_add(error, "Detail", detail);
	return error->doc;
}

char *
atom_text(xmlDoc *document)
{
	xmlChar *dumped;
	int size;
	char *text;

	xmlDocDumpMemoryEnc(document, &dumped, &size, "UTF-8");
	text = g_strndup((const char *) dumped, size);
	xmlFree(dumped);
	return text;
}
