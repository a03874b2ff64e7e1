"""The four features that FMPM sets side by side."""
