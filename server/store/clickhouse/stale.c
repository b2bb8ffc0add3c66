#include "store/clickhouse/stale.h"

#include <string.h>

#include "base/intern.h"
#include "store/clickhouse/manifest.h"

struct marks {
    struct intern_table *cells;
    GArray *series; /* int64_t, by cell. */
};

struct marks *marks_create(struct arena *arena)
{
    struct marks *marks = ARENA_NEW(arena, struct marks, 1);
    *marks = (struct marks){intern_table_create(arena), arena_array(arena, sizeof(int64_t))};
    return marks;
}

void marks_add(struct marks *marks, int64_t service_id, int64_t least_level, struct span span, int64_t series)
{
    for (int64_t level = least_level; level < LEVEL_COUNT; level++) {
        for (struct cell cell = cell_around(service_id, level, MAX(span.from_ms, 0));
             cell.from_ms < span.until_ms; cell.from_ms += levels[level].width_ms) {
            uint32_t number = intern(marks->cells, &cell, sizeof cell);
            g_array_set_size(marks->series, intern_count(marks->cells));
            g_array_index(marks->series, int64_t, number) += series;
        }
    }
}

void marks_insert(const struct marks *marks, struct connection *conn)
{
    g_autoptr(GString) rows = g_string_new("");
    for (uint32_t i = 0; i < intern_count(marks->cells); i++) {
        struct cell cell;
        memcpy(&cell, intern_get(marks->cells, i).bytes, sizeof cell);
        ROW_PUT(rows, cell.level, cell.service_id, cell.from_ms, 0, random_id(),
                g_array_index(marks->series, int64_t, i), 0, 0, 0, 0);
        row_put_text(rows, "");
        blob_put_varint(rows, 0);
    }
    connection_insert(conn, "rollups", rows);
}

const char *levels_from(struct arena *arena, unsigned first, unsigned end)
{
    struct sql_set set = sql_set_create(arena);
    for (unsigned level = first; level < end; level++)
        sql_set_add(set, level);
    return set.text->str;
}
