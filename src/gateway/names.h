/* The guest's DNS server. A name that is not allowed does not exist, and no resolver hears of it. An allowed one gets
 * an alias for its address, so that a later connection tells which name the guest means. */
#pragma once

void names_serve(void);
