"""The patches that only save time. No result depends on them."""
