"""Detection records: making them from annotations, checking them and reading them."""
