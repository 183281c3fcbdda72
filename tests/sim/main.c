#include "simulation.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    /* 200,000 operations, which are enough for every outcome to occur. */
    DEFAULT_WORLDS = 40,
    WORLDS_BETWEEN_REPORTS = 50,
};

static int usage(void)
{
    fprintf(stderr,
            "Usage: simulate [--seed FIRST] [--worlds COUNT] [--trace] [--counts]\n"
            "Each world is a new host, with the next seed and %d operations.\n",
            OPERATIONS_A_WORLD);
    return 2;
}

static void print_totals(const Totals *totals)
{
    printf("%" PRId64 " operations, %" PRId64 " checked steps, %" PRId64 " ledger rows and %" PRId64
           " simulated days in %.0f s of CPU\n",
           totals->operations, totals->steps, totals->ledger_rows, totals->simulated_ms / DAY_MS,
           (double)clock() / CLOCKS_PER_SEC);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    int64_t seed = 1;
    int64_t worlds = DEFAULT_WORLDS;
    bool prints_counts = false;
    for (int i = 1; i < argc; i++) {
        int64_t *number = text_equal(argv[i], "--seed") ? &seed : text_equal(argv[i], "--worlds") ? &worlds : NULL;
        if (text_equal(argv[i], "--trace"))
            is_tracing = true;
        else if (text_equal(argv[i], "--counts"))
            prints_counts = true;
        else if (!number || ++i == argc || !text_to_integer(argv[i], 1, INT32_MAX, number))
            return usage();
    }

    Totals totals = {0};
    for (int64_t i = 1; i <= worlds; i++) {
        simulate((uint64_t)(seed + i - 1), &totals);
        if (i == worlds || i % WORLDS_BETWEEN_REPORTS == 0)
            print_totals(&totals);
    }
    if (prints_counts)
        print_what_happened();
    return worlds < DEFAULT_WORLDS || everything_has_happened() ? EXIT_SUCCESS : EXIT_FAILURE;
}
