"""Other systems' access rules, as manifests. Where a rule cannot be said exactly, less is granted, with a warning."""
