/* How `emberline run`, its collector and the recorders in its command's processes find each other.
 *
 * The launcher listens on two sockets, starts `emberline-collector` with them, and sets COLLECTOR_VARIABLE.
 * One socket has NAME in the abstract namespace, which a process still reaches after chroot. The other is
 * /tmp/NAME, which it still reaches from another network namespace.
 *
 * Any local user can reach those sockets or, later, bind them. So the collector takes only messages that hold
 * the secret, and a recorder talks only to a peer whose user is the launcher's. Where its user namespace
 * hides that, it goes by when the second socket's file was made, which nobody can forge. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

/* NAME:SECRET:USER:PID:NETWORK:MADE:DESTINATION. The last is EMBERLINE_URL or EMBERLINE_OUTPUT as the
 * launcher has set it. An agent that has been given another destination reports for itself. */
#define COLLECTOR_VARIABLE "EMBERLINE_COLLECTOR"
#define COLLECTOR_SOCKET_FOLDER "/tmp/"

enum {
    COLLECTOR_NAME_MAX_BYTES = 32,
    COLLECTOR_SECRET_BYTES = 32, /* hexadecimal digits */
};

struct collector_address {
    char name[COLLECTOR_NAME_MAX_BYTES + 1];
    char secret[COLLECTOR_SECRET_BYTES + 1];
    uid_t user;
    pid_t pid;
    uint64_t network; /* the SO_NETNS_COOKIE of its sockets, or 0 */
    uint64_t made_ns; /* the st_ctim of /tmp/NAME, or 0 */
    bool sends_to_loopback;
};

/* Returns where the destination starts, or 0 if the text is not well formed. */
static inline int collector_address_parse(const char *text, struct collector_address *address)
{
    _Static_assert(COLLECTOR_NAME_MAX_BYTES == 32 && COLLECTOR_SECRET_BYTES == 32, "as in the format below");
    char user[11] = "", pid[11] = "", network[21] = "", made[21] = "";
    int rest_at = 0;
    sscanf(text, "%32[0-9a-z-]:%32[0-9a-f]:%10[0-9]:%10[0-9]:%20[0-9]:%20[0-9]:%n", address->name,
           address->secret, user, pid, network, made, &rest_at);
    address->user = (uid_t)strtoul(user, NULL, 10);
    address->pid = (pid_t)strtoul(pid, NULL, 10);
    address->network = strtoull(network, NULL, 10);
    address->made_ns = strtoull(made, NULL, 10);
    const char *destination = text + rest_at;
    address->sends_to_loopback = strstr(destination, "://127.") || strstr(destination, "://localhost") ||
                                 strstr(destination, "://[::1]");
    return rest_at;
}

/* The descriptors that the collector starts with, besides stderr. The last may be closed. */
enum {
    COLLECTOR_CHANNEL = 3, /* a SOCK_SEQPACKET to the launcher */
    COLLECTOR_ABSTRACT_SOCKET,
    COLLECTOR_PATH_SOCKET,
};

/* `emberline attach` is a launcher whose command is running already. Its second word asks the collector to
 * leave. A collector that leaves by itself does not wait for that. */
struct attach_options {
    uint64_t duration_ms; /* or 0 */
    bool is_attach;
    bool leaves_out_children;
    bool has_own_service; /* so a process that is being profiled already is not counted twice in one */
};

/* What the launcher says on the channel: once before the command runs, and again when it has been waited for.
 * The collector answers the second with NOTICE_OUTCOME. */
struct launch_news {
    pid_t pid;         /* of the command */
    pid_t launcher;    /* or 0 if it is going to become the command */
    uint32_t run;      /* as in settings.h */
    uint64_t since_ns; /* at the start: a time by CLOCK_MONOTONIC, before any of the command's */
    /* At the start, what that process has used already. At the end, what it has used with all the descendants
     * that have been waited for. */
    uint64_t cpu_ns;
    bool has_exited;  /* and was not killed */
    bool ends_family; /* the launcher is a container's first process, with which all the others die */
    /* At the start. The command cannot load the agent; and the user has asked for kernel frames. */
    bool has_no_recorder, wants_kernel;
    struct attach_options attach;
};

/* Connections that may wait. The descriptors in them count against their user's limit, so they are few. */
#define COLLECTOR_BACKLOG 256

/* A command that is sampled from outside starts only after NOTICE_READY. */
static inline bool launch_waits_for_collector(const struct launch_news *news)
{
    return news->has_no_recorder || news->wants_kernel;
}

/* How long the server has to take what is left when the command ends. Whoever starts a daemon is waiting to
 * use it, and the collector stays anyway. */
#define LAUNCH_GRACE_MS 3000
#define LAUNCH_DAEMON_GRACE_MS 500

/* The launcher's own children have names that start so, and are not of the command's family. */
#define LAUNCHERS_PREFIX "ember-"

#define LAUNCH_FOLDER_BYTES 1024

/* The numbers are of uploads. */
struct launch_outcome {
    uint64_t made, delivered;
    uint64_t spooled; /* for this address, earlier runs' included: see spool.h */
    uint64_t saved;   /* in `folder` */
    uint64_t lost;
    int error; /* why, or 0 if there were too many */
    bool has_unmatched_pins;
    bool left_descendants; /* which the collector stays for */
    char folder[LAUNCH_FOLDER_BYTES];
};

enum notice_kind {
    NOTICE_READY,
    NOTICE_FAILURE, /* uploads have begun to fail, and the text says why */
    NOTICE_SUCCESS, /* they have begun to arrive */
    NOTICE_REFUSAL, /* the server will never take one, and the text says why; only the first time */
    NOTICE_MODULE,  /* an upload has mentioned one. The text is its path, and a descriptor may come with it */
    NOTICE_REMARK,  /* the text is for the user */
    NOTICE_OUTCOME, /* the last */
};

/* What the collector says on the channel. It ends where its text does. */
struct launch_notice {
    enum notice_kind kind;
    union {
        struct launch_outcome outcome;
        struct {
            uint8_t id_bytes, build_id[64];
        } module;
    };
    char text[4096];
};
