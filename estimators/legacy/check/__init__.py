"""`tf1-run --check`: finding, without running a program, the names that the runner cannot give it."""
