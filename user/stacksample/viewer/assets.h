/* The page, as viewer.mk puts it together. */
#pragma once

/* It lacks only its data, if any; HTML needs no closing tags. */
extern const char viewer_page[];
