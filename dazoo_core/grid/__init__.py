"""Many runs in one folder: which cells there are, which still need running, and their table."""
