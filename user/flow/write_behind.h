/*
 * Keeps a long trace out of the page cache, where it would push out the target's own data. A thread
 * sends what has been written to disk and drops it, and the writer gets the same pages again, which
 * in a virtual machine is also several times cheaper than touching new ones.
 */
#pragma once

struct write_behind;

/* Follows the descriptor's position. NULL, which the functions accept, unless it is a regular file.
 */
struct write_behind *write_behind_start(int fd);
void write_behind_stop(struct write_behind *behind);
