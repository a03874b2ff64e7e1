"""Small helpers that every layer shares. None of this is public API."""
