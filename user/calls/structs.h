/* Text for the structures that syscalls take and fill. */
#pragma once

#include "calls/items.h"
#include "calls/specs.h"
#include "core/out.h"

/* "10.0.0.5:22" or "[::1]:22". */
void write_endpoint(struct out *out, int family, const void *address, unsigned port);
/* Of a Unix socket's address, unescaped, with '@' for an abstract one. Of any other, nothing. */
void write_socket_path(struct out *out, const void *address, size_t size_bytes);
/* Writes an item that was captured for an argument of this type. False if it is too short. */
bool write_struct(struct out *out, enum arg_type type, const struct item *item);
/* "exited with 3" or "killed by SIGTERM". */
void write_wait_status(struct out *out, int status);
