/*
 * document.h
 *		Turns a topology document as people save it into JSON as PostgreSQL parses it.
 *
 * Private to this folder.
 */
#ifndef SBMSG_API_DOCUMENT_H
#define SBMSG_API_DOCUMENT_H

#include "api/body.h"

extern text *sbmsg_document_to_json(const BodyConverter *converter, Datum document);

#endif
