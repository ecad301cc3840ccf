/* The page and the flame graph's script, as viewer.mk puts them together. */
#pragma once

/* It lacks only its data, if any; HTML needs no closing tags. */
extern const char viewer_page[];
extern const char viewer_svg_script[];
