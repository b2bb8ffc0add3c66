#include "control/link.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/passed_files.h"
#include "elf/files.h"
#include "record/this_process.h"

/* What the kernel shows for a user that has no id in the caller's namespace. */
#define UNMAPPED_USER 65534

static struct collector_address collector;
static struct brief_children *brief_children; /* the process's own, or its parent's until it has one */

void link_configure(const struct collector_address *address)
{
    collector = *address;
}

/* In a user namespace of its own, the host sees the launcher's user as itself. But under root it may have
 * become another user, whose other processes are strangers. */
static bool is_collector(long stream)
{
    struct ucred peer = {.uid = (uid_t)-1};
    KERNEL(getsockopt, stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (peer.uid == UNMAPPED_USER)
        return peer.pid && collector.user == UNMAPPED_USER;
    return peer.uid == collector.user || (collector.user != 0 && peer.uid == (uid_t)KERNEL(geteuid));
}

static bool is_launchers_file(const char *path)
{
    struct stat status = {0};
    return KERNEL(newfstatat, AT_FDCWD, path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           clock_ns_of(status.st_ctim) == collector.made_ns;
}

static bool is_in_collectors_network(long stream)
{
    uint64_t network = collector.network;
    KERNEL(getsockopt, stream, SOL_SOCKET, SO_NETNS_COOKIE, &network, &(socklen_t){sizeof network});
    return network == collector.network;
}

/* With no folder, to the abstract name. Besides connect's errors, gives EPERM for a peer that may be a
 * stranger, and ENETUNREACH for a name that only another network could have. */
static long connect_to(const char *folder)
{
    long stream = KERNEL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (stream < 0)
        return stream;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char *end = stpcpy(folder ? stpcpy(address.sun_path, folder) : address.sun_path + 1, collector.name);
    long error = KERNEL(connect, stream, &address, end - (char *)&address);
    if (!error && (is_collector(stream) || (folder && is_launchers_file(address.sun_path))))
        return stream;
    if (!folder && !is_in_collectors_network(stream))
        error = -ENETUNREACH;
    KERNEL(close, stream);
    return error ? error : -EPERM;
}

/* Returns a socket, or a negative errno value: ECONNREFUSED if there is no collector, EAGAIN if its backlog
 * is full, and ENETUNREACH if the process is in another network and has another /tmp. */
static long open_connection(void)
{
    long first = connect_to(NULL);
    if (first != -ENETUNREACH && first != -EPERM)
        return first;
    long second = connect_to(COLLECTOR_SOCKET_FOLDER);
    if (second >= 0 || second == -EAGAIN || second == -ECONNREFUSED)
        return second;
    /* In the same network, a stranger could have taken the name only once the collector had gone. */
    return first == -EPERM ? -ECONNREFUSED : first;
}

bool link_wake(void)
{
    long stream = open_connection();
    if (stream >= 0)
        KERNEL(close, stream);
    return stream != -ECONNREFUSED;
}

struct message {
    struct greeting greeting;
    unsigned file_count;
    struct files_header rights;
    int files[GREETING_MOST_IMAGES + 2];
};

static void add_image(struct message *message, uint32_t image, int file)
{
    if (file < 0)
        return;
    message->greeting.images[message->greeting.image_count++] = (uint16_t)image;
    message->files[message->file_count++] = file;
}

/* With a negative `stream`, only closes the files. */
static bool send_and_close(long stream, struct message *message)
{
    memcpy(message->greeting.secret, collector.secret, sizeof message->greeting.secret);
    message->greeting.layout = GREETING_LAYOUT;
    message->greeting.pid = LOAD_RELAXED(this_process->pid);
    message->rights = files_header_for(message->file_count);
    struct msghdr header = {.msg_iov = &(struct iovec){&message->greeting, sizeof message->greeting},
                            .msg_iovlen = 1,
                            .msg_control = &message->rights,
                            .msg_controllen = message->rights.bytes};
    bool is_sent = stream >= 0 && KERNEL(sendmsg, stream, &header, MSG_NOSIGNAL) > 0;
    for (unsigned i = 0; i < message->file_count; i++)
        KERNEL(close, message->files[i]);
    return is_sent;
}

static void send_alone(struct message *message)
{
    message->greeting.begun_ns = clock_now_ns();
    long stream = open_connection();
    send_and_close(stream, message);
    if (stream >= 0)
        KERNEL(close, stream);
}

static void send_libraries(struct message *message)
{
    if (message->file_count)
        send_alone(message);
}

void link_send_library(uintptr_t address)
{
    uint32_t image;
    int file = files_open_new_to_send(address, &image);
    struct message message = {.greeting.kind = GREETING_LIBRARY};
    add_image(&message, image, file);
    send_libraries(&message);
}

void link_announce_program(pid_t spawned)
{
    send_alone(&(struct message){.greeting = {.kind = GREETING_NO_RECORDER, .spawned = spawned}});
}

/* Adds as many as fit, and returns the first that is left. */
static uint32_t add_images_from(struct message *message, uint32_t image)
{
    for (; image < images_end() && message->file_count < GREETING_MOST_IMAGES; image++)
        add_image(message, image, files_open_to_send(image));
    return image;
}

static void send_images_from(uint32_t image)
{
    while (image < images_end()) {
        struct message message = {.greeting.kind = GREETING_LIBRARY};
        image = add_images_from(&message, image);
        send_libraries(&message);
    }
}

/* The file is sparse. Growing it past RLIMIT_FSIZE would kill the host. */
static uint64_t most_pool_bytes(void)
{
    uint64_t limit_bytes = kernel_limit(RLIMIT_FSIZE);
    unsigned segments = POOL_SEGMENTS;
    while (segments && pool_segment_offset(segments) + (size_t)getpagesize() > limit_bytes)
        segments--;
    return pool_segment_offset(segments);
}

/* Returns a descriptor, or a negative errno value. */
static long create_file(uint64_t pool_bytes)
{
    char name[sizeof GREETING_FILE_NAME + GREETING_FILE_DIGITS] = GREETING_FILE_NAME;
    memcpy(name + strlen(GREETING_FILE_NAME), collector.secret, GREETING_FILE_DIGITS);
    long file = pool_bytes ? KERNEL(memfd_create, name, MFD_CLOEXEC | MFD_ALLOW_SEALING) : -EFBIG;
    if (file < 0)
        return file;
    long error = KERNEL(ftruncate, file, pool_bytes + (size_t)getpagesize());
    if (!error && !(error = KERNEL(fcntl, file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)))
        return file;
    KERNEL(close, file);
    return error;
}

/* It comes last in the file, since a child could extend its mapping to whatever followed. */
static void map_brief_children(long file, uint64_t pool_bytes)
{
    if (brief_children)
        KERNEL(munmap, brief_children, getpagesize());
    brief_children = kernel_address(
        KERNEL(mmap, NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, file, pool_bytes));
}

/* Yama lets only an ancestor read a sleeping thread's stack, unless the process says otherwise. */
static void let_collector_look(long stream)
{
    struct ucred peer = {0};
    KERNEL(getsockopt, stream, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    if (peer.pid)
        KERNEL(prctl, PR_SET_PTRACER, collector.pid);
}

bool link_send_memory(long stream, struct greeting greeting, const struct settings *settings,
                      void (*fill)(struct shared *shared))
{
    uint64_t pool_bytes = most_pool_bytes();
    long file = create_file(pool_bytes);
    if (file < 0)
        return false;
    struct message message = {.greeting = greeting};
    uint32_t unsent =
        greeting.kind == GREETING_NEW_PROGRAM ? add_images_from(&message, IMAGE_PROGRAM) : IMAGES_MAX;
    message.files[message.file_count++] = (int)file;
    long root = KERNEL(openat, AT_FDCWD, "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0)
        message.files[message.file_count++] = (int)root;

    struct shared *shared = shared_create((int)file, pool_bytes, settings);
    if (shared)
        fill(shared);
    if (shared && greeting.kind != GREETING_ATTACHED) {
        map_brief_children(file, pool_bytes);
        let_collector_look(stream);
    }
    bool is_sent = send_and_close(shared ? stream : -1, &message);
    if (is_sent)
        send_images_from(unsent);
    return is_sent;
}

enum link_result link_register(enum greeting_kind kind, const struct settings *settings,
                               void (*fill)(struct shared *shared))
{
    struct greeting greeting = {.kind = kind, .begun_ns = clock_now_ns()};
    long stream = open_connection();
    if (stream == -ENETUNREACH && collector.sends_to_loopback)
        return LINK_CUT_OFF;
    if (stream < 0)
        return stream == -ECONNREFUSED || stream == -EAGAIN ? LINK_NO_COLLECTOR : LINK_UNREACHABLE;
    bool is_sent = link_send_memory(stream, greeting, settings, fill);
    KERNEL(close, stream);
    return is_sent ? LINK_MADE : shared_now() ? LINK_NO_COLLECTOR : LINK_UNREACHABLE;
}

bool link_report_brief_child(uint64_t cpu_ns, uint64_t wall_ns)
{
    if (brief_children) {
        atomic_fetch_add(&brief_children->cpu_ns, cpu_ns);
        atomic_fetch_add(&brief_children->wall_ns, wall_ns);
    }
    return brief_children;
}
