"""Results as people and scripts receive them."""
