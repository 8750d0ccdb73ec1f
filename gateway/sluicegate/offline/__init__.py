"""What the gateway does for sessions whose clients are offline: reports, and leaving shared subscriptions."""
