"""What joins each program's model, inputs and settings."""
