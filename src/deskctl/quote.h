#pragma once

#include "api.h"

#define QUOTE_ROUTE "/v1/quote"

/* Quotes the command's fields and prints the answer. Returns the exit status that the start itself would have. */
int quote_show(Command *command);

/* What a quote says is reserved and may be spent, as a phrase for the caller to free. */
char *quote_describe(const json_t *quote);
