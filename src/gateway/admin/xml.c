/*
 * xml.c
 *		Reading the XML that a client sends.
 *
 * A document may have no DTD, and so can name no entity, file or URL.
 */
#include <libxml/SAX2.h>
#include <libxml/parser.h>

#include "admin/xml.h"

#define MAX_DEPTH 16
#define MAX_ATTRIBUTES 32

/* libxml2 takes quadratic time over an element's attributes, before any callback can stop it. */
static bool
has_crowded_tag(Bytes text)
{
	bool is_in_tag = false;
	uint8_t quote = '\0';
	int attributes = 0;

	for (size_t i = 0; i < text.size && attributes <= MAX_ATTRIBUTES; i++)
	{
		uint8_t c = text.data[i];

		if (c == '<')
		{
			is_in_tag = true;
			quote = '\0';
			attributes = 0;
		}
		else if (quote != '\0')
			quote = c == quote ? '\0' : quote;
		else if (c == '>' || c == '!')
			is_in_tag = false;
		else if (is_in_tag && (c == '"' || c == '\''))
		{
			quote = c;
			attributes++;
		}
	}
	return attributes > MAX_ATTRIBUTES;
}

/* Only the first problem counts. */
static void
stop(xmlParserCtxt *parser, const char *problem)
{
	char **first = parser->_private;

	if (*first == NULL)
		*first = g_strchomp(g_strdup_printf("line %d: %s", xmlSAX2GetLineNumber(parser), problem));
	parser->wellFormed = false;
	xmlStopParser(parser);
}

static void
on_doctype(void *parser, const xmlChar *name, const xmlChar *public_id, const xmlChar *system_id)
{
	stop(parser, "a document type declaration is not allowed");
}

static void
on_element(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
		   int num_namespaces, const xmlChar **namespaces, int num_attributes, int num_defaulted,
		   const xmlChar **attributes)
{
	xmlParserCtxt *parser = context;

	if (parser->nodeNr >= MAX_DEPTH)
		stop(parser, "elements are nested more than " G_STRINGIFY(MAX_DEPTH) " deep");
	else
		xmlSAX2StartElementNs(parser, name, prefix, uri, num_namespaces, namespaces, num_attributes,
							  num_defaulted, attributes);
}

/*
 * Whatever its options, libxml2 prints some complaints, as of a bad xml:id, and quotes the client
 * in them.
 */
static void
ignore_complaint(void *context, const char *format, ...)
{
}

/*
 * Only the push parser stops at an error.  The other reads on, without the callbacks that set its
 * limits.
 */
static xmlDoc *
parse(Bytes text, Failure *failure)
{
	xmlParserCtxt *parser = xmlCreatePushParserCtxt(NULL, NULL, NULL, 0, NULL);
	g_autofree char *problem = NULL;
	xmlDoc *document;

	xmlSetGenericErrorFunc(NULL, ignore_complaint);
	parser->_private = &problem;
	parser->sax->internalSubset = on_doctype;
	parser->sax->startElementNs = on_element;
	xmlCtxtUseOptions(parser, XML_PARSE_NONET | XML_PARSE_IGNORE_ENC | XML_PARSE_NOERROR |
								  XML_PARSE_NOWARNING);
	xmlParseChunk(parser, (const char *) text.data, (int) text.size, true);
	document = parser->myDoc;
	if (!parser->wellFormed || document == NULL)
	{
		g_clear_pointer(&document, xmlFreeDoc);
		failure_set(failure, FAILURE_MALFORMED, "the body is not acceptable XML: %s",
					problem ? problem : "it is not well formed");
	}
	xmlFreeParserCtxt(parser);
	return document;
}

xmlDoc *
xml_parse(Bytes text, Failure *failure)
{
	if (!g_utf8_validate_len((const char *) text.data, text.size, NULL))
		failure_set(failure, FAILURE_MALFORMED, "the body is not UTF-8 text");
	else if (has_crowded_tag(text))
		failure_set(failure, FAILURE_MALFORMED,
					"the body is not acceptable XML: an element has more than %d attributes",
					MAX_ATTRIBUTES);
	else
		return parse(text, failure);
	return NULL;
}

xmlNode *
xml_description(xmlDoc *document, Failure *failure)
{
	xmlNode *entry = xmlDocGetRootElement(document);
	xmlNode *description = xmlFirstElementChild(xml_child(entry, "content"));

	if (description != NULL && xml_is(entry, "entry"))
		return description;
	failure_set(failure, FAILURE_MALFORMED,
				"the body is not an ATOM entry with a description as its content");
	return NULL;
}

bool
xml_is(const xmlNode *element, const char *name)
{
	return strcmp((const char *) element->name, name) == 0;
}

static char *
take_string(xmlChar *string)
{
	char *copy = g_strdup((const char *) string);

	xmlFree(string);
	return copy;
}

static char *
instance_attribute(const xmlNode *element, const char *name)
{
	return take_string(xmlGetNsProp(element, BAD_CAST name, BAD_CAST XML_SCHEMA_INSTANCE));
}

xmlNode *
xml_child(xmlNode *parent, const char *name)
{
	xmlNode *child = xmlFirstElementChild(parent);
	g_autofree char *nil = NULL;

	while (child != NULL && !xml_is(child, name))
		child = xmlNextElementSibling(child);
	nil = instance_attribute(child, "nil");
	return nil != NULL && g_strcmp0(xml_boolean(nil), "true") == 0 ? NULL : child;
}

char *
xml_text(const xmlNode *element)
{
	return take_string(xmlNodeGetContent(element));
}

char *
xml_type(const xmlNode *element)
{
	g_autofree char *type = instance_attribute(element, "type");
	const char *colon = type ? strchr(type, ':') : NULL;

	return g_strdup(colon ? colon + 1 : type);
}

const char *
xml_boolean(const char *text)
{
	if (g_ascii_strcasecmp(text, "true") == 0 || strcmp(text, "1") == 0)
		return "true";
	if (g_ascii_strcasecmp(text, "false") == 0 || strcmp(text, "0") == 0)
		return "false";
	return NULL;
}
