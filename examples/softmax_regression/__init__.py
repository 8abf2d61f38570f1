"""A small program on the `Program` interface, to copy when adding one."""
