"""What the cluster should hold, worked out from what it does hold. Pure functions: no I/O and no clock."""
