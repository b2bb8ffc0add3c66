#include "outside/listener.h"

#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "unit.h"

static const char secret[] = "0123456789abcdef0123456789abcdef";
static int slow_stream, late_stream;
static pid_t order[4];
static size_t arrivals;

/* At addresses that the kernel picks. */
static void listen_as_the_collector(struct listener *listener)
{
    for (int file = COLLECTOR_ABSTRACT_SOCKET; file <= COLLECTOR_PATH_SOCKET; file++) {
        int stream = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
        ck_assert_int_eq(bind(stream, &(struct sockaddr){AF_UNIX, {0}}, sizeof(sa_family_t)), 0);
        ck_assert_int_eq(listen(stream, 8), 0);
        ck_assert_int_eq(dup2(stream, file), file);
    }
    ck_assert(listener_open(listener));
}

static int connect_to(int file)
{
    struct sockaddr_un address;
    socklen_t address_bytes = sizeof address;
    int stream = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    ck_assert_int_eq(getsockname(file, (struct sockaddr *)&address, &address_bytes), 0);
    ck_assert_int_eq(connect(stream, (struct sockaddr *)&address, address_bytes), 0);
    return stream;
}

static void greet(int stream, pid_t number)
{
    struct greeting greeting = {
        .layout = GREETING_LAYOUT, .kind = GREETING_LIBRARY, .pid = number, .begun_ns = (uint64_t)number};
    memcpy(greeting.secret, secret, sizeof greeting.secret);
    ck_assert_int_eq(send(stream, &greeting, sizeof greeting, 0), sizeof greeting);
}

/* While the collector is busy with another, a process finishes one greeting and makes the next. */
static void note_arrival(void *unused, struct arrival *arrival)
{
    (void)unused;
    ck_assert_uint_lt(arrivals, ARRAY_LEN(order));
    order[arrivals++] = arrival->greeting.pid;
    if (arrivals == 1 && late_stream)
        greet(late_stream, 3);
    if (arrivals == 1 && slow_stream) {
        greet(slow_stream, 2);
        greet(connect_to(COLLECTOR_ABSTRACT_SOCKET), 3);
    }
}

START_TEST(the_greetings_of_a_process_stay_in_order)
{
    static struct listener listener = {.secret = secret, .on_arrival = note_arrival};
    listen_as_the_collector(&listener);
    slow_stream = connect_to(COLLECTOR_ABSTRACT_SOCKET);
    greet(connect_to(COLLECTOR_ABSTRACT_SOCKET), 1);
    listener_work(&listener);
    listener_work(&listener);
    ck_assert_mem_eq(order, ((pid_t[]){1, 2, 3, 0}), sizeof order);
}
END_TEST

START_TEST(so_do_those_that_come_by_both_sockets)
{
    static struct listener listener = {.secret = secret, .on_arrival = note_arrival};
    listen_as_the_collector(&listener);
    /* Each bit of the test's number chooses a socket. */
    for (pid_t i = 0; i < 4; i++)
        greet(connect_to(COLLECTOR_ABSTRACT_SOCKET + (_i >> i & 1)), i + 1);
    listener_work(&listener);
    ck_assert_mem_eq(order, ((pid_t[]){1, 2, 3, 4}), sizeof order);
}
END_TEST

START_TEST(so_does_one_that_is_sent_late_to_the_other_socket)
{
    static struct listener listener = {.secret = secret, .on_arrival = note_arrival};
    listen_as_the_collector(&listener);
    greet(connect_to(COLLECTOR_PATH_SOCKET), 1);
    greet(connect_to(COLLECTOR_PATH_SOCKET), 2);
    late_stream = connect_to(COLLECTOR_ABSTRACT_SOCKET);
    listener_work(&listener);
    ck_assert_mem_eq(order, ((pid_t[]){1, 2, 3, 0}), sizeof order);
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
    tcase_add_loop_test(cases, so_do_those_that_come_by_both_sockets, 0, 16);
    tcase_add_test(cases, so_does_one_that_is_sent_late_to_the_other_socket);
    Suite *suite = suite_create("listener");
    suite_add_tcase(suite, cases);
    return suite;
}
