"""A compiled revision, and its decision on one client, action and destination. It counts and logs nothing."""
