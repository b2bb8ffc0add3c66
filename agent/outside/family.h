/* The launched command and all its descendants. Most greet the collector. The rest are found in /proc. */
#pragma once

#include "outside/member.h"
#include "perf/sampler.h"

/* Starts zeroed, but for the first three. */
struct family {
    struct collector *collector;
    const char *secret;
    pid_t launcher; /* while it adopts the family's orphans, or 0 */

    /* For `emberline attach` to set. */
    bool leaves_out_children;
    bool watches_outsiders; /* those that another collector has too */

    int events; /* an epoll descriptor, which is ready when a member has ended, or samples are waiting */
    struct member *members;
    struct perf_sampler sampler;

    /* The rest is its own. */
    pid_t command; /* while its end is the launcher's to tell, or 0 */
    bool has_unwatched_ends, is_over;
    unsigned equipped_count; /* of the members that are not surplus */
    bool has_outsiders;      /* some of the family's time is another collector's */
    uint64_t start_ns, scan_due_ns, read_ns;
    pid_t newest, newest_before; /* as of the last two scans */
};

/* Begins with the command, which may have used some CPU time as another program. Returns false, with errno,
 * on failure. */
MUST_USE bool family_open(struct family *family, pid_t command, uint64_t since_ns, uint64_t cpu_ns);

/* Samples the command from outside, from its next exec on. */
void family_sample_command(struct family *family, pid_t command);

/* Begins with a process that has been running, and its descendants but for `stranger` and those below that.
 * All are watched from outside at once, from now on. Returns the first one's member, or NULL. */
struct member *family_open_running(struct family *family, pid_t pid, pid_t stranger, bool wants_kernel);

/* A listener's on_arrival, whose context is the family. */
void family_welcome(void *context, struct arrival *arrival);

/* Handles greetings and the samples from outside, and then ends the reports of the members that have ended.
 * To be called when either has something, and before family_work once the sampler is open. */
void family_note_ends(struct family *family, struct listener *listener);

/* Follows the members' requests, and looks for new ones if that is due. */
void family_work(struct family *family);

/* The launcher has waited for the command, or with NULL has gone without a word. */
void family_end_command(struct family *family, const struct launch_news *news);

/* Ends every report, of processes that are about to be killed. */
void family_end_all(struct family *family);

bool family_has_member(const struct family *family, pid_t pid);

/* Whether any process is left, after a last look. */
bool family_is_alive(struct family *family);
