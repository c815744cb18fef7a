package main

// With cgo, Pebble's cache lives in C's heap, which glibc splits into an arena for each thread.
// A block that is evicted leaves a hole that other arenas cannot use, so a long read could
// triple the cache's size. This runs before Go has started a second thread.

/*
#include <malloc.h>
#include <stdlib.h>

__attribute__((constructor)) static void use_one_arena(void) {
#ifdef M_ARENA_MAX
	if (getenv("MALLOC_ARENA_MAX") == NULL) {
		mallopt(M_ARENA_MAX, 1);
	}
#endif
}
*/
import "C"
