"""What runs beside each step: saving, stopping, progress, summaries, and checks of the loss and the input."""
