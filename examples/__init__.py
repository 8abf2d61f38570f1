"""Examples to copy from. They are not part of the installed package."""
