/* One SQLite connection, with its prepared statements. One thread at a time.
 *
 * Errors are sticky: after the first, every statement does nothing and yields no row, until db_end reports
 * it and rolls back. So a run of statements needs one check, and cannot half succeed. */
#pragma once

#include <sqlite3.h>
#include <stdint.h>

#include "base/error.h"
#include "base/varint.h"

struct db {
    sqlite3 *handle;
    GHashTable *statements; /* By the address of their text. */
    GError *error;
    bool has_checksums;
};

/* A parameter. It is borrowed until the statement has given its last row. */
struct db_value {
    int type;
    int64_t number; /* Or the size of the bytes. */
    const void *bytes;
};

#define DB_INT(value) ((struct db_value){SQLITE_INTEGER, (int64_t)(value), NULL})
#define DB_TEXT(text) ((struct db_value){SQLITE_TEXT, -1, text})
#define DB_BLOB(bytes, size) ((struct db_value){SQLITE_BLOB, (int64_t)(size), bytes})
#define DB_VALUES(...) ((const struct db_value[]){__VA_ARGS__, {0}})

static inline struct db_value db_bytes(struct cursor bytes)
{
    return DB_BLOB(bytes.at, cursor_size(bytes));
}

/* `flags` are SQLITE_OPEN_*. Call db_deinit whether or not it succeeds. */
MUST_USE bool db_init(struct db *db, const char *path, int flags, bool has_checksums, GError **error);
void db_deinit(struct db *db);

/* Reserves room for checksums in the pages of an empty file, or of the copy that a vacuum makes. */
void db_reserve_checksums(struct db *db);

/* Runs statements that take no parameters and are not worth keeping prepared. */
void db_script(struct db *db, const char *sql);

/* Starts a statement for db_next. `sql` is a literal; `values` is DB_VALUES(...) or NULL. */
sqlite3_stmt *db_query(struct db *db, const char *sql, const struct db_value *values);
bool db_next(struct db *db, sqlite3_stmt *statement);

/* The first column of the first row, or 0 if there is none. */
int64_t db_run(struct db *db, const char *sql, const struct db_value *values);

/* Appends the first column of each row to an array of int64_t. */
void db_collect(struct db *db, sqlite3_stmt *statement, GArray *out);

/* Runs an INSERT, and returns the new row's id. */
int64_t db_insert(struct db *db, const char *sql, const struct db_value *values);

/* Never NULL. */
const char *db_text(sqlite3_stmt *statement, int column);

/* Valid until the statement moves on. */
struct cursor db_blob(sqlite3_stmt *statement, int column);

/* The first column of the first row, or nothing. Valid until the statement is run again. */
struct cursor db_find_blob(struct db *db, const char *sql, const struct db_value *values);

/* Raises the sticky error, and takes it over. */
void db_fail(struct db *db, GError *error);

/* Reports the sticky error and leaves it in place, so that whatever else is read fails too. */
MUST_USE bool db_check(const struct db *db, GError **error);

/* Replaces the database with a consistent copy of `from`. */
void db_copy(struct db *db, struct db *from);

/* Lasts as long as the connection. */
const char *db_log_path(const struct db *db);

/* Copies the log into the file and cuts both to size. False if that failed, or a reader is in the way: it
 * does not wait. Outside a transaction. */
bool db_empty_log(struct db *db);

/* Ends the transaction, if there is one: commits it, or after an error rolls it back. */
MUST_USE bool db_end(struct db *db, GError **error);
