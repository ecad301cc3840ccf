/* A request and all that it points to, in one block. */
#pragma once

#include "requests/request.h"

/* The caller frees it with free(). NULL when memory is short. */
struct request *request_copy(const struct request *request);
