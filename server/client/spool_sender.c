#include "client/spool_sender.h"

#include <dirent.h>

#include "spool.h"

static const char *find_spool(struct arena *arena)
{
    const char *chosen = g_getenv(SPOOL_VARIABLE), *temporary = g_getenv("TMPDIR");
    if (!chosen || !*chosen || g_ascii_strcasecmp(chosen, "off") == 0)
        chosen = temporary && g_path_is_absolute(temporary) ? temporary : "/tmp";
    return arena_printf(arena, SPOOL_PATH_FORMAT, chosen, geteuid());
}

/* NULL if an agent has sent it meanwhile, or it is no file to trust. */
static GMappedFile *map_upload(int folder, const char *name)
{
    int file = spool_open(folder, name, O_RDONLY, &(struct stat){0});
    if (file < 0)
        return NULL;
    GMappedFile *mapped = g_mapped_file_new_from_fd(file, FALSE, NULL);
    close(file);
    return mapped;
}

static bool post(struct client *client, GMappedFile *upload, struct spool_name name, GError **error)
{
    int64_t sent_ms = time_by_boot_date_ms(spool_boot_date_ms(name, spool_clock()));
    g_autofree char *header = g_strdup_printf(SENT_HEADER ": %" PRId64, sent_ms);
    return client_post(client, "profiles?format=text", header, g_mapped_file_get_contents(upload),
                       g_mapped_file_get_length(upload), error);
}

bool spool_send(struct arena *arena, struct client *client, void (*on_refusal)(GError *error),
                struct spool_outcome *outcome, GError **error)
{
    *outcome = (struct spool_outcome){.folder = find_spool(arena)};
    int folder = spool_open(AT_FDCWD, outcome->folder, O_RDONLY | O_DIRECTORY, &(struct stat){0});
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (!entries)
        return errno == ENOENT || FAIL(error, FAILURE_PARAMETER, "cannot use %s: %s", outcome->folder,
                                       spool_describe_error(errno));

    uint64_t address = spool_address(arena_printf(arena, "%s/api/v1/profiles", client_server(client)));
    GError *failure = NULL;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct spool_name name;
        if (!spool_name_parse(entry->d_name, &name))
            continue;
        if (name.address != address) {
            outcome->for_others++;
            continue;
        }
        g_autoptr(GMappedFile) upload = map_upload(folder, entry->d_name);
        if (!upload)
            continue;
        if (!failure && post(client, upload, name, &failure)) {
            outcome->sent++;
        } else if (failure->code == FAILURE_PROFILE) {
            on_refusal(g_steal_pointer(&failure));
            outcome->refused++;
        } else {
            outcome->left++;
            continue;
        }
        unlinkat(folder, entry->d_name, 0);
    }
    closedir(entries);
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
