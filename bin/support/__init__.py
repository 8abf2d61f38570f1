"""What the commands share or delegate. Not public."""
