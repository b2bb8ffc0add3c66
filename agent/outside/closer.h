/* Closes descriptors that have come from other processes. That can take for ever, for a file whose server
 * does not answer, or a socket that lingers. So it is done on other threads. For the collector's thread. */
#pragma once

/* Returns at once. Accepts a negative number. */
void closer_take(int file);

/* Starts on those that have been taken, if it has not yet. For the end of a burst. */
void closer_flush(void);
