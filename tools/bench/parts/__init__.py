"""One module for each part that `make bench PARTS=NAME` can name."""
