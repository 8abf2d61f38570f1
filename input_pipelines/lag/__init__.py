"""The sources of LAG's images."""
