#include "store/clickhouse/tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/embed.h"

/* A database's format is in the names of empty tables, which any one node can list. */
#define MARKER "emberline_format_"

EMBED_TEXT(tables_1, SCHEMA_DIR "/clickhouse/0001_tables.sql");
EMBED_TEXT(cluster_1, SCHEMA_DIR "/clickhouse/0001_cluster.sql");

static const struct {
    const char *tables, *cluster;
} migrations[] = {{tables_1, cluster_1}};

#define FORMAT_VERSION ((long)G_N_ELEMENTS(migrations))

static GString *fill_in(struct arena *arena, const struct address *address, const char *script)
{
    const char *cluster = arena_printf(arena, "'%s'", address->cluster ? address->cluster : "");
    const char *replica =
        arena_printf(arena, "'/emberline/%s/{shard}/{table}', '{replica}'", address->database);
    bool names_cluster = address->cluster && !address->is_replicated;
    const struct {
        const char *name, *value;
        bool applies;
    } parts[] = {{"${db}", address->database, true},
                 {"${local}", "_local", address->cluster},
                 {"${cluster}", cluster, address->cluster},
                 {"${replicated}", "Replicated", address->cluster},
                 {"${on_cluster}", arena_printf(arena, "ON CLUSTER %s", cluster), names_cluster},
                 {"${replica}", replica, names_cluster},
                 {"${replica,}", arena_printf(arena, "%s,", replica), names_cluster}};
    GString *text = g_string_append(arena_string(arena), script);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_replace(text, parts[i].name, parts[i].applies ? parts[i].value : "", 0);
    return text;
}

/* Its statements end with a semicolon and a line break. */
static void run_script(struct link *link, const char *script)
{
    SCOPED_ARENA(arena);
    g_auto(GStrv) statements = g_strsplit(fill_in(&arena, link->address, script)->str, ";\n", -1);
    for (char **statement = statements; **statement; statement++)
        link_execute(link, *statement);
}

void tables_delete(struct link *link, const char *table, const char *condition, ...)
{
    va_list arguments;
    va_start(arguments, condition);
    g_autofree char *where = g_strdup_vprintf(condition, arguments);
    va_end(arguments);
    SCOPED_ARENA(arena);
    const char *statement =
        arena_printf(&arena, "ALTER TABLE ${db}.%s${local} ${on_cluster} DELETE WHERE %s", table, where);
    link_enqueue(link, fill_in(&arena, link->address, statement)->str);
}

static void mark_format(struct link *link, long version)
{
    g_autofree char *script = g_strdup_printf("CREATE TABLE IF NOT EXISTS ${db}." MARKER
                                              "%ld ${on_cluster} (nothing Int64) ENGINE = Null;\n",
                                              version);
    run_script(link, script);
}

/* -1 if the database is empty, or there is none. */
static long find_format(struct link *link, enum tables *tables)
{
    SCOPED_ARENA(arena);
    long version = -1;
    bool is_empty = true, has_tables = false, is_clustered = false;
    struct cursor rows =
        link_select(link, "SELECT name FROM system.tables WHERE database = '%s'", link->address->database);
    while (link_next(link, &rows)) {
        const char *name = row_text(&rows, &arena);
        if (g_str_has_prefix(name, MARKER))
            version = MAX(version, strtol(name + strlen(MARKER), NULL, 10));
        is_empty = false;
        has_tables |= g_str_has_prefix(name, "catalog");
        is_clustered |= strcmp(name, "catalog_local") == 0;
    }
    if (version < 0 && !is_empty)
        link_fail(link, FAILURE_CONFLICT, "it has tables that are not Emberline's; name another database");
    if (version > FORMAT_VERSION)
        link_fail(link, FAILURE_CONFLICT,
                  "it has format %ld, and this emberline reads formats up to %ld; use a newer emberline",
                  version, FORMAT_VERSION);
    *tables = is_clustered ? TABLES_DISTRIBUTED : has_tables ? TABLES_PLAIN : TABLES_NONE;
    return version;
}

bool tables_migrate(struct address *address, GError **error)
{
    struct link *link = link_create(address, SIZE_MAX);
    link->is_outside = true;
    link_choose_settings(link);
    enum tables tables;
    long version = find_format(link, &tables);
    layout_choose(link, tables);
    if (version < 0) {
        run_script(link, "CREATE DATABASE IF NOT EXISTS ${db} ${on_cluster};\n");
        mark_format(link, ++version);
    }
    while (version < FORMAT_VERSION) {
        run_script(link, migrations[version].tables);
        if (address->cluster)
            run_script(link, migrations[version].cluster);
        mark_format(link, ++version);
    }
    bool migrated = link_end(link, error);
    link_destroy(link);
    return migrated;
}
