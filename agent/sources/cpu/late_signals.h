/* A timer that has been deleted may have sent a signal already. */
#pragma once

/* Once all are deleted: waits until every other thread has returned from the handler for the last time, or
 * for two seconds. */
void late_signals_await(void);
