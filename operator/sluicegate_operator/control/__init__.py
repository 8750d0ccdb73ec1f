"""What the leader does: writes ConfigMaps, follows gateways, and reports status."""
