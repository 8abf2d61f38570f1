"""What the commands share: flags, modes and the `Program` interface."""
