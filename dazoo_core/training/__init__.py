"""The trainer: steps, devices, processes, checkpoints and the choice among them."""
