#include "cpu/listener.h"

atomic_int kk_listener_count;

static _Thread_local kk_listener own;

void kk_set_listener(const kk_listener *listener) {
    atomic_fetch_add(&kk_listener_count, (listener != NULL) - (own.write != NULL));
    own = listener ? *listener : (kk_listener){0};
}

const kk_listener *kk_look_up_listener(void) { return own.write ? &own : NULL; }
