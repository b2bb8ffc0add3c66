#include "report/libcurl.h"

#include <dlfcn.h>

#include "base/base.h"
#include "base/fork_fence.h"

static const char *load(struct libcurl *curl)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return dlerror();
#define X(name)                                                                                              \
    if (!(curl->name = dlsym(library, "curl_" #name)))                                                       \
        return dlerror();
    LIBCURL_FUNCTIONS(X)
#undef X
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK ? NULL : curl->easy_strerror(code);
}

const struct libcurl *libcurl_load(const char **error)
{
    static struct libcurl curl;
    static bool is_loaded;
    if (!is_loaded) {
        fork_fence_enter();
        *error = load(&curl);
        is_loaded = !*error;
        fork_fence_leave();
    }
    return is_loaded ? &curl : NULL;
}
