"""Finding what is installed, without importing torch."""
