"""Times dazoo beside its baselines, in turn, each in a process of its own."""
