#pragma once

/* A longer name is cut, and ends in "...". */
#define NAME_MAX_BYTES 2048

/*
 * A C++ or Rust name as its source spells it, with no parameters and no hash. Any other name is
 * copied, less its symbol version. Returns `text`.
 */
const char *demangle(const char *name, char text[NAME_MAX_BYTES]);
