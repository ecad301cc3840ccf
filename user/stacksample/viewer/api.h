/* The questions that the page asks of `serve`. */
#pragma once

#include "core/out.h"
#include "stacksample/viewer/question.h"
#include "stacksample/source/source.h"

struct api {
    struct profile_source *source;
    const char *title;
};

/*
 * Answers the question of this name, such as "heat", and returns the HTTP status. With 200 `out`
 * has JSON, and otherwise a sentence.
 */
unsigned api_answer(const struct api *api, const char *name, question_getter *get, void *context,
                    struct out *out);
