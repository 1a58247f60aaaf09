"""Each module turns a group of runs into some tables and charts."""
