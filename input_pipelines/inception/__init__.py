"""Inception's two kinds of preprocessing."""
