"""The resources that users write, and reading them. These models are the one source of truth for every schema."""
