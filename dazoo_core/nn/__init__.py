"""Layers, losses and tensor helpers that several methods need."""
