"""One run: from a config to a plan, from a plan to a folder, and from that folder to predictions."""
