/* Finds jump tables, for switches and for computed gotos.
 *
 * It follows no register. Any data that a function refers to is tried as a table, for as long as its entries
 * lead to instructions of that function. So it finds too many cases rather than too few, and one too many
 * only rules out some points. */
#pragma once

#include "plan/body.h"

/* Adds the cases of the tables that one part refers to. */
void tables_find_cases(struct body *body, const struct part *part);

/* Whether this is a table of addresses that starts with cases of the function. */
bool tables_leads_inside(struct body *body, uint32_t table);
