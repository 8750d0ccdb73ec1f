"""How each broker spells and routes destinations, and the grammar of subscriptions."""
