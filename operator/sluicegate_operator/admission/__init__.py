"""What every replica does: serves the webhooks, and manages their certificate."""
