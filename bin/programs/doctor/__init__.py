"""The command `doctor`: what is installed, and whether each device trains correctly."""
