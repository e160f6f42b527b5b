"""Vector instructions: a small language for them, and the hot loops written in it."""
