"""What every replica does: serves the webhooks, and keeps their certificate."""
