/* The questions that the page asks of `serve`. */
#pragma once

#include "core/out.h"
#include "stacksample/viewer/request.h"

struct api {
    struct recording *recording;
    const char *title;
};

/*
 * Answers "info", "heat", "profile" or "processes", and returns the HTTP status. With 200 `out` has
 * JSON, and otherwise a sentence.
 */
unsigned api_answer(const struct api *api, const char *question, request_getter *get, void *context,
                    struct out *out);
