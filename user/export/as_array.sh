#!/bin/sh
# Prints standard input as a C string, named by the first argument.
set -eu
echo "extern const char $1[];"
echo "const char $1[] ="
od -An -v -to1 | sed -e 's/ /\\/g' -e 's/.*/"&"/'
echo ";"
