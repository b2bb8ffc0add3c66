/* A probe asks a service's processes to count a function. It travels in the reply to an upload, and the next
 * upload says what came of it: see Process and Receipt in upload.proto. Both sides keep to these limits. */
#pragma once

/* An agent sends it with its own uploads, and not with those that other processes have left in the spool. */
#define PROBES_HEADER "Emberline-Probes"

#define RECEIPT_MAGIC 0x01005245424d458a
#define RECEIPT_MAX_BYTES (48 * 1024) /* holds the most that the limits below allow */

#define PROBE_MAX_PER_SERVICE 16
#define PROBE_MAX_FUNCTION_BYTES 1024
#define PROBE_MAX_VALUES 8
#define PROBE_MAX_VALUE_BYTES 128
#define PROBE_MAX_HOURS 24
#define PROBE_MAX_DETAIL_BYTES 512
