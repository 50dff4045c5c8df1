// Calls compiled Halide pipelines in a loop, so that no time goes to Python.

#include <stdint.h>
#include <stdlib.h>

typedef int (*task)(void *, int, uint8_t *);
typedef int (*loop)(void *, task, int, int, uint8_t *);

int halide_default_do_par_for(void *, task, int, int, uint8_t *);
loop halide_set_custom_do_par_for(loop);
void *halide_set_custom_malloc(void *(*)(void *, size_t));
void *halide_set_custom_free(void (*)(void *, void *));

// The outer lanes of a stage read a little way past the ends of the one before.
enum { SLACK = 512 };

static void *allocate(void *context, size_t size) {
    char *block = aligned_alloc(64, (size + 2 * SLACK + 63) / 64 * 64);
    return block ? block + SLACK : NULL;
}

static void release(void *context, void *cells) { free((char *)cells - SLACK); }

// A domain of one tile wakes no thread.
static int each_tile(void *context, task work, int first, int count, uint8_t *closure) {
    if (count == 1) return work(context, first, closure);
    return halide_default_do_par_for(context, work, first, count, closure);
}

// Makes `calls` calls, with each of `period` lists of arguments in turn.
int repeat(int (*step)(void **), void ***arguments, int period, int calls) {
    halide_set_custom_do_par_for(each_tile);
    halide_set_custom_malloc(allocate);
    halide_set_custom_free(release);
    int error = 0;
    for (int call = 0; call < calls && !error; call++) error = step(arguments[call % period]);
    return error;
}
