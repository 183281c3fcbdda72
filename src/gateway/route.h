/* The kernel's routing tables, through netlink. */
#pragma once

#include <deskd/network.h>

/* Returns a socket for the calling thread's network namespace. */
int route_open(Error *error);
/* Adds an IPv4 route to the table "local". `type` is RTN_LOCAL or RTN_UNICAST. */
int route_add(int netlink, uint8_t type, uint32_t address, uint8_t prefix, int interface, Error *error);
/* Whether the namespace itself would take what is sent to `address`. True if that cannot be told. */
bool route_is_local(int netlink, const Address *address);
