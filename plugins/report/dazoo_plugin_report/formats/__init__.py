"""Each module draws a report one way, and escapes users' text for it."""
