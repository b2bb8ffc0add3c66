/* SQLite's usual file system layer, with the checksums of page.h: it adds them to the pages that are written
 * to the file or its log, and verifies those that are read. A lost page is SQLITE_CORRUPT. */
#pragma once

/* Its name, once it has been registered. Any thread. */
const char *checksum_vfs(void);
