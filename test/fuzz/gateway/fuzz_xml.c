/*
 * fuzz_xml.c
 *		Any bytes as the description of an entity or a rule.  What is accepted
 *		must come out as a JSON object.
 */
#include "admin/description.h"
#include "admin/rule.h"
#include "fuzz.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Failure failure = {0};
	g_autoptr(xmlDoc) document = xml_parse((Bytes){data, size}, &failure);
	xmlNode *description = document ? xml_description(document, &failure) : NULL;
	g_autofree char *json = NULL;

	if (description != NULL && description_kind(description) != NUM_KINDS)
		json = description_read(description, NULL, &failure);
	else if (description != NULL)
		json = rule_read(description, &failure);

	if (json != NULL)
		check_json_object(bytes_of_string(json));
	else
		check_failure(&failure);
	return 0;
}
