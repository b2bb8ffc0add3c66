#include "outside/listener.h"

#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "unit.h"

static const char secret[] = "0123456789abcdef0123456789abcdef";
static struct sockaddr_un address;
static socklen_t address_bytes = sizeof address;
static int slow_stream;
static pid_t order[3];
static size_t arrivals;

/* At an address that the kernel picks. */
static void listen_as_the_collector(void)
{
    int stream = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    ck_assert_int_eq(bind(stream, &(struct sockaddr){AF_UNIX, {0}}, sizeof(sa_family_t)), 0);
    ck_assert_int_eq(getsockname(stream, (struct sockaddr *)&address, &address_bytes), 0);
    ck_assert_int_eq(listen(stream, 8), 0);
    ck_assert_int_eq(dup2(stream, COLLECTOR_ABSTRACT_SOCKET), COLLECTOR_ABSTRACT_SOCKET);
}

static int open_connection(void)
{
    int stream = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    ck_assert_int_eq(connect(stream, (struct sockaddr *)&address, address_bytes), 0);
    return stream;
}

static void greet(int stream, pid_t number)
{
    struct greeting greeting = {.layout = GREETING_LAYOUT, .kind = GREETING_LIBRARY, .pid = number};
    memcpy(greeting.secret, secret, sizeof greeting.secret);
    ck_assert_int_eq(send(stream, &greeting, sizeof greeting, 0), sizeof greeting);
}

/* While the collector is busy with another, a process finishes one greeting and makes the next. */
static void note_arrival(void *unused, struct arrival *arrival)
{
    (void)unused;
    ck_assert_uint_lt(arrivals, ARRAY_LEN(order));
    order[arrivals++] = arrival->greeting.pid;
    if (arrivals == 1) {
        greet(slow_stream, 2);
        greet(open_connection(), 3);
    }
}

START_TEST(the_greetings_of_a_process_stay_in_order)
{
    static struct listener listener = {.secret = secret, .on_arrival = note_arrival};
    listen_as_the_collector();
    ck_assert(listener_open(&listener));
    slow_stream = open_connection();
    greet(open_connection(), 1);
    listener_work(&listener);
    listener_work(&listener);
    ck_assert_mem_eq(order, ((pid_t[]){1, 2, 3}), sizeof order);
}
END_TEST

/* Before Check opens its own files, which would otherwise have these numbers. */
static void reserve_descriptors(void)
{
    for (int file = COLLECTOR_CHANNEL; file <= COLLECTOR_PATH_SOCKET; file++)
        dup2(socket(AF_UNIX, SOCK_DGRAM, 0), file);
}

Suite *test_suite(void)
{
    reserve_descriptors();
    TCase *cases = tcase_create("listener");
    tcase_add_test(cases, the_greetings_of_a_process_stay_in_order);
    Suite *suite = suite_create("listener");
    suite_add_tcase(suite, cases);
    return suite;
}
