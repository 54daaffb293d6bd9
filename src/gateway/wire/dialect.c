/*
 * dialect.c
 *		Which SDK will read what we write, where that makes a difference.
 */
#include <string.h>

#include "wire/dialect.h"

Dialect
dialect_of_product(const char *product)
{
	if (product == NULL)
		return DIALECT_STANDARD;
	if (strstr(product, "azsdk-python") != NULL)
		return DIALECT_PYTHON;
	if (strcmp(product, "MSGolangClient") == 0)
		return DIALECT_GO;
	if (strcmp(product, "azure-messaging-servicebus") == 0 || strcmp(product, "MSJavaClient") == 0)
		return DIALECT_JAVA;
	if (strcmp(product, "QpidJMS") == 0)
		return DIALECT_JMS;

	/* The current .NET SDK and the one before it each give the name of their assembly. */
	if (strstr(product, "Messaging.ServiceBus") != NULL ||
		strstr(product, "Azure.ServiceBus") != NULL)
		return DIALECT_DOTNET;
	return DIALECT_STANDARD;
}
