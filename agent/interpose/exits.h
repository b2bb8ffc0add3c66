/* The wrappers of _exit and exec, under names that lead to the agent even where the C library comes first. */
#pragma once

_Noreturn void wrapped_exit(int status);
int wrapped_execve(const char *path, char *const arguments[], char *const environment[]);
int wrapped_execv(const char *path, char *const arguments[]);
int wrapped_execvp(const char *name, char *const arguments[]);
