"""A Wyoming speech-to-text proxy that tells Home Assistant who is speaking."""
