#include "store/clickhouse/tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/embed.h"

/* A database's format is in the names of empty tables, which any one node can list. */
#define MARKER "emberline_format_"

EMBED_TEXT(tables_1, SCHEMA_DIR "/clickhouse/0001_tables.sql");
EMBED_TEXT(cluster_1, SCHEMA_DIR "/clickhouse/0001_cluster.sql");
EMBED_TEXT(tables_2, SCHEMA_DIR "/clickhouse/0002_tables.sql");
EMBED_TEXT(cluster_2, SCHEMA_DIR "/clickhouse/0002_cluster.sql");

static const struct {
    const char *tables, *cluster;
} migrations[] = {{tables_1, cluster_1}, {tables_2, cluster_2}};

#define FORMAT_VERSION ((long)G_N_ELEMENTS(migrations))

static GString *fill_in(struct arena *arena, const struct clickhouse_config *config, const char *script)
{
    const char *cluster = arena_printf(arena, "'%s'", config->cluster ? config->cluster : "");
    const char *replica =
        arena_printf(arena, "'/emberline/%s/{shard}/{table}', '{replica}'", config->database);
    bool names_cluster = config->cluster && !config->is_replicated;
    const struct {
        const char *name, *value;
        bool applies;
    } parts[] = {{"${db}", config->database, true},
                 {"${local}", "_local", config->cluster},
                 {"${cluster}", cluster, config->cluster},
                 {"${replicated}", "Replicated", config->cluster},
                 {"${on_cluster}", arena_printf(arena, "ON CLUSTER %s", cluster), names_cluster},
                 {"${replica}", replica, names_cluster},
                 {"${replica,}", arena_printf(arena, "%s,", replica), names_cluster}};
    GString *text = g_string_append(arena_string(arena), script);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        g_string_replace(text, parts[i].name, parts[i].applies ? parts[i].value : "", 0);
    return text;
}

/* Its statements end with a semicolon and a line break. */
static void run_script(struct connection *conn, const char *script)
{
    SCOPED_ARENA(arena);
    g_auto(GStrv) statements = g_strsplit(fill_in(&arena, conn->config, script)->str, ";\n", -1);
    for (char **statement = statements; **statement; statement++)
        connection_execute(conn, *statement);
}

void tables_delete(struct connection *conn, const char *table, const char *condition, ...)
{
    va_list arguments;
    va_start(arguments, condition);
    g_autofree char *where = g_strdup_vprintf(condition, arguments);
    va_end(arguments);
    SCOPED_ARENA(arena);
    const char *statement =
        arena_printf(&arena, "ALTER TABLE ${db}.%s${local} ${on_cluster} DELETE WHERE %s", table, where);
    connection_enqueue(conn, fill_in(&arena, conn->config, statement)->str);
}

static void mark_format(struct connection *conn, long version)
{
    g_autofree char *script = g_strdup_printf("CREATE TABLE IF NOT EXISTS ${db}." MARKER
                                              "%ld ${on_cluster} (nothing Int64) ENGINE = Null;\n",
                                              version);
    run_script(conn, script);
}

/* -1 if the database is empty, or there is none. */
static long find_format(struct connection *conn, enum tables *tables)
{
    SCOPED_ARENA(arena);
    long version = -1;
    bool is_empty = true, has_tables = false, is_clustered = false;
    struct cursor rows = connection_select(conn, "SELECT name FROM system.tables WHERE database = '%s'",
                                           conn->config->database);
    while (connection_next(conn, &rows)) {
        const char *name = row_text(&rows, &arena);
        if (g_str_has_prefix(name, MARKER))
            version = MAX(version, strtol(name + strlen(MARKER), NULL, 10));
        is_empty = false;
        has_tables |= g_str_has_prefix(name, "catalog");
        is_clustered |= strcmp(name, "catalog_local") == 0;
    }
    if (version < 0 && !is_empty)
        connection_fail(conn, FAILURE_CONFLICT,
                        "it has tables that are not Emberline's; name another database");
    if (version > FORMAT_VERSION)
        connection_fail(
            conn, FAILURE_CONFLICT,
            "it has format %ld, and this emberline reads formats up to %ld; use a newer emberline", version,
            FORMAT_VERSION);
    *tables = is_clustered ? TABLES_DISTRIBUTED : has_tables ? TABLES_PLAIN : TABLES_NONE;
    return version;
}

bool tables_migrate(struct clickhouse_config *config, GError **error)
{
    struct connection *conn = connection_create(config, SIZE_MAX);
    conn->without_database = true;
    connection_choose_settings(conn);
    enum tables tables;
    long version = find_format(conn, &tables);
    topology_choose(conn, tables);
    if (version < 0) {
        run_script(conn, "CREATE DATABASE IF NOT EXISTS ${db} ${on_cluster};\n");
        mark_format(conn, ++version);
    }
    while (version < FORMAT_VERSION) {
        run_script(conn, migrations[version].tables);
        if (config->cluster)
            run_script(conn, migrations[version].cluster);
        mark_format(conn, ++version);
    }
    bool migrated = connection_end(conn, error);
    connection_destroy(conn);
    return migrated;
}
