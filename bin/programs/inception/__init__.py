"""What `inception_main` and `demo` run."""
