"""Where the records of durable sessions and shared subscriptions are kept."""
