#pragma once

/* Tells the streams of events that the database has new ones. The context is the Api. */
void events_on_stored(void *context);
