#include "outside/launcher.h"

#include <poll.h>
#include <stdarg.h>
#include <sys/socket.h>

#include "collect/near_names.h"

/* For the launcher to make room for the last notices. */
#define LAST_WAIT_MS 1000

enum module_state {
    MODULE_UNMENTIONED,
    MODULE_MENTIONED,
    MODULE_TOLD,
};

/* Sends a copy of `file` too, unless that is -1. */
static bool tell(struct launch_notice *notice, const char *text, int file, int wait_ms)
{
    snprintf(notice->text, sizeof notice->text, "%s", text);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &file, sizeof file);
    struct msghdr message = {
        .msg_iov = &(struct iovec){notice, offsetof(struct launch_notice, text) + strlen(notice->text)},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = file < 0 ? 0 : sizeof control};
    /* A socket is writable only while most of its buffer is free, which leaves room for the outcome. */
    bool has_room = poll(&(struct pollfd){COLLECTOR_CHANNEL, POLLOUT, 0}, 1, wait_ms) == 1;
    return (has_room || notice->kind == NOTICE_OUTCOME) &&
           sendmsg(COLLECTOR_CHANNEL, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static bool tell_text(enum notice_kind kind, const char *text)
{
    return tell(&(struct launch_notice){.kind = kind}, text, -1, 0);
}

void launcher_remark(const char *format, ...)
{
    char text[KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    tell_text(NOTICE_REMARK, text);
}

void launcher_note_upload(struct launcher *launcher, const struct modules *modules)
{
    launcher->uploads++;
    uint32_t count = modules->table.count;
    uint8_t *states = launcher->is_listening ? realloc(launcher->module_states, count + 1) : NULL;
    if (!states)
        return;
    memset(states + launcher->module_count, MODULE_UNMENTIONED, count - launcher->module_count);
    launcher->module_states = states;
    launcher->module_count = count;
    for (uint32_t i = 0; i < count; i++) {
        struct module *module = modules_get(modules, i + 1);
        if (states[i] == MODULE_UNMENTIONED && module->number_in_upload && module->image.has_build_id &&
            module->path) {
            states[i] = MODULE_MENTIONED;
            module->is_pinned = true;
            launcher->modules_to_tell++;
        }
    }
}

static void tell_of_modules(struct launcher *launcher, const struct modules *modules, int wait_ms)
{
    for (uint32_t i = 0; launcher->modules_to_tell && i < launcher->module_count; i++) {
        if (launcher->module_states[i] != MODULE_MENTIONED)
            continue;
        struct module *module = modules_get(modules, i + 1);
        struct launch_notice notice = {.kind = NOTICE_MODULE,
                                       .module.id_bytes = module->image.fingerprint_bytes};
        _Static_assert(FINGERPRINT_BYTES <= sizeof notice.module.build_id, "there is room");
        memcpy(notice.module.build_id, module->image.fingerprint, FINGERPRINT_BYTES);
        if (!tell(&notice, module->path, module->file, wait_ms))
            return;
        launcher->module_states[i] = MODULE_TOLD;
        module->is_pinned = false;
        launcher->modules_to_tell--;
    }
}

bool launcher_keep_refused(struct launcher *launcher, const struct upload *upload, const char *reason)
{
    if (!launcher->is_listening)
        return false;
    if (!launcher->has_told_of_refusal)
        launcher->has_told_of_refusal = tell_text(NOTICE_REFUSAL, reason);
    return saved_uploads_add(&launcher->saved, upload);
}

static void tell_of_delivery(struct launcher *launcher, const struct upload_queue *queue)
{
    if (*queue->reason && !launcher->has_told_of_failure) {
        launcher->has_told_of_failure = tell_text(NOTICE_FAILURE, queue->reason);
        launcher->has_told_of_recovery = false;
    } else if (!*queue->reason && queue->stored && !launcher->has_told_of_recovery) {
        launcher->has_told_of_recovery = tell_text(NOTICE_SUCCESS, "");
        launcher->has_told_of_failure = false;
    }
}

void launcher_update(struct launcher *launcher, const struct collector *collector)
{
    if (!launcher->is_listening)
        return;
    tell_of_delivery(launcher, &collector->queue);
    if (collector->queue.stored)
        tell_of_modules(launcher, &collector->modules, 0);
}

void launcher_tell_outcome(struct launcher *launcher, struct collector *collector, bool left_descendants)
{
    struct upload_queue *queue = &collector->queue;
    tell_of_delivery(launcher, queue);
    if (queue->stored)
        tell_of_modules(launcher, &collector->modules, LAST_WAIT_MS);
    for (const struct upload *upload = left_descendants ? NULL : queue->first; upload; upload = upload->next)
        saved_uploads_add(&launcher->saved, upload);

    const struct saved_uploads *kept = &launcher->saved;
    struct launch_notice notice = {
        .kind = NOTICE_OUTCOME,
        .outcome = {.made = launcher->uploads,
                    .delivered = queue->stored,
                    .spooled = left_descendants ? 0 : queue->spooled,
                    .saved = kept->count,
                    .lost = kept->lost + queue->overflowed,
                    .error = kept->error,
                    .has_unmatched_pins = !left_descendants && near_names_warn(true),
                    .left_descendants = left_descendants},
    };
    memcpy(notice.outcome.folder, kept->folder, sizeof kept->folder);
    tell(&notice, "", -1, 0);
    launcher->is_listening = false;
}
