/* Leaves its parent, gives up root, and only then starts its work. */
#include <grp.h>

#include "../hosts/host.h"

enum {
    NOBODY = 65534
};

KEPT void wait_for_database(void)
{
    usleep(5 * BUSY_US);
}

KEPT void *serve(void *unused)
{
    wait_for_database();
    busy();
    return unused;
}

int main(void)
{
    CHECK(daemon(0, 1) == 0);
    CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    CHECK(prctl(PR_GET_DUMPABLE) != 1);
    pthread_t worker = start_thread(serve, NULL);
    serve(NULL);
    join(worker);
    return 0;
}
