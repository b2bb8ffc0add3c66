/* libcurl, loaded on first use by the reporter. Linking it would add thirty libraries to every
 * start of the host, and put their symbols in its scope. */
#pragma once

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <stdbool.h>

/* clang-format off */
#define LIBCURL_FUNCTIONS(X)                                                                                 \
    X(global_init) X(slist_append) X(slist_free_all)                                                         \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup)                             \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read)                      \
    X(multi_remove_handle) X(multi_cleanup)
/* clang-format on */

struct libcurl {
#define X(name) __typeof__(curl_##name) *(name);
    LIBCURL_FUNCTIONS(X)
#undef X
};

/* Once, first. It will be loaded only from under the root folder that the process has now. */
void libcurl_note_root(void);
bool libcurl_root_has_changed(void);

/* Returns NULL, and sets `*error`, if it cannot be loaded. It is never unloaded. */
const struct libcurl *libcurl_load(const char **error);

/* Whether the host has loaded OpenSSL, which it may then shut down as it exits. */
bool libcurl_may_find_openssl_in_use(void);

/* Any thread. */
bool libcurl_is_loaded(void);
