"""Older schemes that the published methods compare themselves with. Only the lab runs them."""
