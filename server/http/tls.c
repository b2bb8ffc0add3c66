#include "http/access.h"

#include <gnutls/gnutls.h>
#include <string.h>

static bool read_text(struct arena *arena, const char *path, const char **out, GError **error)
{
    char *text;
    if (!g_file_get_contents(path, &text, NULL, error))
        return false;
    *out = arena_own(arena, text, g_free);
    return true;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, strlen(text)};
}

bool tls_load(struct arena *arena, const char *certificates_path, const char *key_path, struct tls *out,
              GError **error)
{
    if (!read_text(arena, certificates_path, &out->certificates, error) ||
        !read_text(arena, key_path, &out->key, error))
        return false;
    gnutls_datum_t certificates = datum_of(out->certificates), key = datum_of(out->key);
    gnutls_certificate_credentials_t credentials;
    int result = gnutls_certificate_allocate_credentials(&credentials);
    if (result == 0) {
        result = gnutls_certificate_set_x509_key_mem(credentials, &certificates, &key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(credentials);
    }
    return result >= 0 || FAIL(error, FAILURE_PARAMETER,
                               "%s and %s are not a certificate and its unencrypted key, in PEM: %s",
                               certificates_path, key_path, gnutls_strerror(result));
}
