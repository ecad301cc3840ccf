/* Built twice, as libraries that differ only in the name of one function. */
#include "../stacks_spin.h"

#ifndef PLUGIN_NAME
#define PLUGIN_NAME unnamed
#endif

void plugin_run(long milliseconds);

static KEEP void PLUGIN_NAME(long milliseconds)
{
    spin(milliseconds);
}

void plugin_run(long milliseconds)
{
    PLUGIN_NAME(milliseconds);
    STAY();
}
