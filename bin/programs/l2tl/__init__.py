"""The two commands of Learning to Transfer Learn."""
