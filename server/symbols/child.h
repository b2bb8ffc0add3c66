/* The process that parses a debug file, so that no file can crash, hang or exhaust the server. It is this
 * same program, started by indexer.c in one of three ways:
 *
 *     emberline index-debug-file upload SUPPLEMENT_AT < BODY
 *     emberline index-debug-file installed DEBUG_DIR BUILD_ID
 *     emberline index-debug-file identify < FILE
 *
 * It writes an index, or for the last the build ids of the file and of any supplement with a space between,
 * and exits with 0, or writes why not and exits with INDEX_CHILD_FAILED plus an enum failure. */
#pragma once

#define INDEX_CHILD_COMMAND "index-debug-file"
#define INDEX_CHILD_FAILED 64

/* Takes the arguments from the command's name on. */
__attribute__((noreturn)) void index_child_main(int argc, char **argv);
