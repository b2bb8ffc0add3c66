#include "send/libcurl.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/base.h"
#include "base/fork_lock.h"

#define OPENSSL_INIT_NO_ATEXIT 0x80000

static atomic_bool is_loaded;
static struct stat first_root;

void libcurl_note_root(void)
{
    stat("/", &first_root);
}

bool libcurl_root_has_changed(void)
{
    struct stat root;
    return stat("/", &root) == 0 && (root.st_dev != first_root.st_dev || root.st_ino != first_root.st_ino);
}

/* OpenSSL tears itself down in an exit handler, and libcurl crashes if it is set up during or after
 * that. If we are the first to use OpenSSL, it gets no such handler; if the host was, ours runs
 * first and waits. Returns false if it is too late. */
static bool guard_against_exit(void *library)
{
    int (*init_openssl)(uint64_t options, const void *settings) = dlsym(library, "OPENSSL_init_crypto");
    return !init_openssl || (init_openssl(OPENSSL_INIT_NO_ATEXIT, NULL) && atexit(fork_lock_wait) == 0 &&
                             init_openssl(OPENSSL_INIT_NO_ATEXIT, NULL));
}

static const char *load(struct libcurl *curl)
{
    if (libcurl_root_has_changed())
        return "the process has changed its root folder, whose libraries may be anyone's";
    void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!library)
        return dlerror();
#define X(name)                                                                                              \
    if (!(curl->name = dlsym(library, "curl_" #name)))                                                       \
        return dlerror();
    LIBCURL_FUNCTIONS(X)
#undef X
    if (!guard_against_exit(library))
        return "exit has already shut OpenSSL down; call ember_stop before it";
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    return code == CURLE_OK ? NULL : curl->easy_strerror(code);
}

const struct libcurl *libcurl_load(const char **error)
{
    static struct libcurl curl;
    if (!is_loaded) {
        fork_lock_enter();
        *error = load(&curl);
        is_loaded = !*error;
        fork_lock_leave();
    }
    return is_loaded ? &curl : NULL;
}

static int is_openssl(struct dl_phdr_info *file, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(file->dlpi_name, "libcrypto") != NULL;
}

bool libcurl_may_find_openssl_in_use(void)
{
    return dl_iterate_phdr(is_openssl, NULL);
}

bool libcurl_is_loaded(void)
{
    return is_loaded;
}
