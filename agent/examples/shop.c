/* A small online shop that serves made-up requests until it is interrupted, or for as many seconds as
 * its argument says. Each view of the dashboard has something to find in it:
 *
 *   cpu      edit_distance: each misspelt search is compared with every product's name.
 *   calls    find_tax_rate: looked up again for each item of a cart, though it never changes.
 *   wall     charge_card: checkouts wait for the card network while they hold the ledger's lock.
 *   latency  handle_view: two humps, since a miss in the page cache has to render the page.
 *   values   cart_items: most carts are small, and one wholesaler's always has 250.
 *   timeline rebuild_index: a burst every 15 seconds.
 *
 * With -DNEXT_VERSION it has two regressions for a comparison to find. stretch_key is slower, and a smaller
 * page cache has render_page called more often.
 */
#include <emberline.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum {
    PRODUCTS = 1200,
    WORKERS = 4,
    QUEUE_SLOTS = 64,
    NAME_BYTES = 32,
    PAGE_BYTES = 8192,
    WINDOW_BYTES = 256,
};

#ifdef NEXT_VERSION
enum {
    CACHE_SLOTS = 16,
    KEY_ROUNDS = 70000
};
#else
enum {
    CACHE_SLOTS = 512,
    KEY_ROUNDS = 20000
};
#endif

static struct product {
    char name[NAME_BYTES];
    unsigned price_cents;
} catalog[PRODUCTS];

static const struct country {
    const char *name;
    unsigned tax_percent;
} countries[] = {{"Austria", 20}, {"Belgium", 21}, {"Denmark", 25}, {"Finland", 24}, {"France", 20},
                 {"Ireland", 23}, {"Italy", 22},   {"Spain", 21},   {"Sweden", 25},  {"Germany", 19}};

struct request {
    const struct route *route;
    unsigned seed; /* everything else about it follows from this */
};

static unsigned draw(unsigned *seed, size_t bound)
{
    return (unsigned)rand_r(seed) % (unsigned)bound;
}

/* Low numbers are far more likely, as best-sellers are. */
static unsigned draw_popular(unsigned *seed, size_t bound)
{
    return draw(seed, 1 + draw(seed, 1 + draw(seed, bound)));
}

static void load_catalog(void)
{
    static const char *const colours[] = {"amber", "slate", "ivory", "copper", "olive", "indigo"};
    static const char *const things[] = {"kettle",  "lantern", "blanket", "skillet",
                                         "satchel", "teapot",  "stool"};
    unsigned seed = 1;
    for (unsigned i = 0; i < PRODUCTS; i++) {
        snprintf(catalog[i].name, NAME_BYTES, "%s %s %u", colours[draw(&seed, COUNT(colours))],
                 things[draw(&seed, COUNT(things))], i);
        catalog[i].price_cents = 500 + draw(&seed, 9000);
    }
}

/* Pages */

static char *escape_html(char *page, const char *text)
{
    for (; *text; text++)
        page = *text == '<'   ? stpcpy(page, "&lt;")
               : *text == '&' ? stpcpy(page, "&amp;")
                              : mempcpy(page, text, 1);
    return page;
}

static char *format_price(char *page, unsigned cents)
{
    return page + sprintf(page, " <b>%.2f</b>", cents / 100.0);
}

static char *render_tile(char *page, const struct product *product)
{
    page = escape_html(stpcpy(page, "<li>"), product->name);
    return stpcpy(format_price(page, product->price_cents), "</li>");
}

static char *render_grid(char *page, unsigned first_product, unsigned tiles)
{
    for (unsigned i = 0; i < tiles; i++)
        page = render_tile(page, &catalog[(first_product + i) % PRODUCTS]);
    return page;
}

/* The length of the longest earlier copy of what starts at `at`. */
static size_t find_match(const char *page, const char *at)
{
    size_t longest = 0;
    for (const char *earlier = at - page > WINDOW_BYTES ? at - WINDOW_BYTES : page; earlier < at; earlier++) {
        size_t length = 0;
        while (at[length] && at[length] == earlier[length])
            length++;
        longest = length > longest ? length : longest;
    }
    return longest;
}

static unsigned compress_page(const char *page)
{
    unsigned bytes = 0;
    for (const char *at = page; *at; bytes += 2) {
        size_t length = find_match(page, at);
        at += length ? length : 1;
    }
    return bytes;
}

static unsigned render_page(unsigned first_product, unsigned tiles)
{
    char page[PAGE_BYTES] = "";
    const char *end = render_grid(page, first_product, tiles);
    EMBER_VALUE("page_bytes", end - page);
    return compress_page(page);
}

static unsigned handle_view(unsigned seed)
{
    static _Thread_local struct {
        unsigned product, bytes;
    } cache[CACHE_SLOTS];

    unsigned product = draw_popular(&seed, PRODUCTS / 4), slot = product % CACHE_SLOTS;
    bool is_hit = cache[slot].bytes && cache[slot].product == product;
    EMBER_TEXT("page_cache", is_hit ? "hit" : "miss");
    if (!is_hit) {
        cache[slot].product = product;
        cache[slot].bytes = render_page(product, 60);
    }
    return cache[slot].bytes;
}

/* Search */

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static unsigned edit_distance(const char *from, const char *to)
{
    unsigned row[NAME_BYTES + 1], length = (unsigned)strlen(to);
    for (unsigned j = 0; j <= length; j++)
        row[j] = j;
    for (; *from; from++) {
        unsigned diagonal = row[0]++;
        for (unsigned j = 1; j <= length; j++) {
            unsigned replaced = diagonal + (*from != to[j - 1]);
            diagonal = row[j];
            row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static unsigned find_closest(const char *query)
{
    unsigned closest = 0, least = NAME_BYTES;
    for (unsigned i = 0; i < PRODUCTS; i++) {
        unsigned distance = edit_distance(query, catalog[i].name);
        if (distance < least) {
            least = distance;
            closest = i;
        }
    }
    return closest;
}

static unsigned find_exact(const char *query)
{
    unsigned i = 0;
    while (i < PRODUCTS && strcmp(catalog[i].name, query) != 0)
        i++;
    return i;
}

static unsigned handle_search(unsigned seed)
{
    char query[NAME_BYTES];
    memcpy(query, catalog[draw_popular(&seed, PRODUCTS)].name, sizeof query);
    if (draw(&seed, 3) == 0)
        query[draw(&seed, 5)] = 'x';
    unsigned product = find_exact(query);
    return render_page(product < PRODUCTS ? product : find_closest(query), 20);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct product *)left)->name, ((const struct product *)right)->name);
}

static void rebuild_index(void)
{
    static struct product index[PRODUCTS];
    for (unsigned shard = 0; shard < 3000; shard++) {
        memcpy(index, catalog, sizeof index);
        EMBER_SCOPE("sort shard");
        qsort(index, PRODUCTS, sizeof *index, compare_names);
    }
}

/* Checkout */

static unsigned find_tax_rate(const char *country)
{
    for (const struct country *entry = countries; entry < countries + COUNT(countries); entry++)
        if (strcasecmp(entry->name, country) == 0)
            return entry->tax_percent;
    return 0;
}

static unsigned price_cart(unsigned seed, const char *country)
{
    unsigned items = draw(&seed, 8) == 0 ? 250 : 1 + draw_popular(&seed, 40), total_cents = 0;
    EMBER_VALUE("cart_items", items);
    for (unsigned i = 0; i < items; i++)
        total_cents += catalog[draw(&seed, PRODUCTS)].price_cents * (100 + find_tax_rate(country)) / 100;
    return total_cents;
}

static void charge_card(unsigned seed)
{
    usleep(draw(&seed, 50) == 0 ? 40000 : 2000 + draw(&seed, 2000));
}

static unsigned handle_checkout(unsigned seed)
{
    static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
    static unsigned ledger_cents;

    const char *country = countries[COUNT(countries) - 1 - draw_popular(&seed, COUNT(countries))].name;
    EMBER_TEXT("country", country);
    unsigned total_cents = price_cart(seed, country);
    {
        EMBER_SCOPE("wait for ledger");
        pthread_mutex_lock(&ledger_lock);
    }
    charge_card(seed);
    unsigned receipt = ledger_cents += total_cents;
    pthread_mutex_unlock(&ledger_lock);
    return receipt;
}

/* The server */

static const struct route {
    unsigned (*handle)(unsigned seed);
    unsigned percent;
} routes[] = {{handle_view, 64}, {handle_search, 30}, {handle_checkout, 6}};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_requests;
    struct request slots[QUEUE_SLOTS];
    unsigned added, taken;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_requests = PTHREAD_COND_INITIALIZER};

static void accept_request(unsigned *seed)
{
    const struct route *route = routes;
    for (unsigned roll = draw(seed, 100); roll >= route->percent; route++)
        roll -= route->percent;

    pthread_mutex_lock(&queue.lock);
    EMBER_VALUE("queue_depth", queue.added - queue.taken);
    if (queue.added - queue.taken < QUEUE_SLOTS)
        queue.slots[queue.added++ % QUEUE_SLOTS] = (struct request){route, (unsigned)rand_r(seed)};
    pthread_cond_signal(&queue.has_requests);
    pthread_mutex_unlock(&queue.lock);
}

static struct request wait_for_request(void)
{
    pthread_mutex_lock(&queue.lock);
    while (queue.added == queue.taken)
        pthread_cond_wait(&queue.has_requests, &queue.lock);
    struct request request = queue.slots[queue.taken++ % QUEUE_SLOTS];
    pthread_mutex_unlock(&queue.lock);
    return request;
}

static unsigned stretch_key(unsigned key)
{
    for (unsigned round = 0; round < KEY_ROUNDS; round++)
        key = (key ^ key >> 15) * 2246822519U + round;
    return key;
}

static bool verify_session(unsigned cookie)
{
    return stretch_key(cookie) % 100 != 0;
}

static void route_request(struct request request)
{
    EMBER_TARGET("handler", request.route->handle);
    request.route->handle(request.seed);
}

static void serve_request(struct request request)
{
    if (verify_session(request.seed))
        route_request(request);
}

static void *run_worker(void *unused)
{
    for (;;)
        serve_request(wait_for_request());
    return unused;
}

static void *run_indexer(void *unused)
{
    for (;;) {
        sleep(3);
        rebuild_index();
        sleep(12);
    }
    return unused;
}

static void start_thread(void *(*run)(void *), const char *role, unsigned number)
{
    pthread_t thread;
    char name[16];
    snprintf(name, sizeof name, "%s-%u", role, number);
    if (pthread_create(&thread, NULL, run, NULL) != 0)
        abort();
    pthread_setname_np(thread, name);
}

int main(int argc, char **argv)
{
    time_t end = argc > 1 ? time(NULL) + strtol(argv[1], NULL, 10) : 0;
    load_catalog();
    start_thread(run_indexer, "indexer", 1);
    for (unsigned i = 1; i <= WORKERS; i++)
        start_thread(run_worker, "worker", i);

    for (unsigned seed = 2; !end || time(NULL) < end; usleep(draw(&seed, 1000)))
        accept_request(&seed);
    return 0;
}
