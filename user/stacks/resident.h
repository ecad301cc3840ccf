/* Keeps the mapped pages of the binaries that we read from piling up in our resident set. */
#pragma once

/* Costs one cheap system call if there is nothing to do. Any thread may call it. */
void resident_trim(void);
