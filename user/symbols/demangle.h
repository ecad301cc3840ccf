#pragma once

/*
 * A longer name loses its innermost template arguments, or else its middle. A hash of the whole
 * name takes their place, so different names stay different: "Pipeline<...#3fa4c1d2e5b6>::encode".
 */
#define NAME_MAX_BYTES 2048

/*
 * A C++ or Rust name as its source spells it, with no parameters and no hash. Any other name is
 * copied, less its symbol version. Returns `text`.
 */
const char *demangle(const char *name, char text[NAME_MAX_BYTES]);
