#include "core/objects.h"

#include <pthread.h>
#include <search.h>

struct object {
    enum object_kind kind;
    uintptr_t key;
    max_align_t record[];
};

static void *tree;
/* Not the simulator's lock: kernels are registered under the loader's, which a holder of the
 * simulator's may be waiting for. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void release_lock(void)
{
    pthread_mutex_unlock(&lock);
}

static void reset_lock(void)
{
    pthread_mutex_init(&lock, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_lock);
}

static void take_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

static int compare(const void *left, const void *right)
{
    const struct object *a = left, *b = right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a->key > b->key) - (a->key < b->key);
}

static struct object *find(enum object_kind kind, const void *key)
{
    struct object **found = tfind(&(struct object){kind, (uintptr_t)key}, &tree, compare);
    return found ? *found : NULL;
}

void *object_new(enum object_kind kind, const void *key, size_t size)
{
    object_delete(kind, key);
    struct object *object = zeroed(sizeof *object + size);
    object->kind = kind;
    object->key = (uintptr_t)(key ? key : object->record);
    take_lock();
    if (!tsearch(object, &tree, compare))
        die("out of host memory");
    release_lock();
    return object->record;
}

void *object_find(enum object_kind kind, const void *key)
{
    take_lock();
    struct object *object = find(kind, key);
    release_lock();
    return object ? object->record : NULL;
}

bool object_delete(enum object_kind kind, const void *key)
{
    take_lock();
    struct object *object = find(kind, key);
    bool found = object && tdelete(object, &tree, compare);
    release_lock();
    free(object);
    return found;
}
