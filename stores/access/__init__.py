"""API access: partners and their secrets, the operations that they may run, and the keys that sign tokens."""
