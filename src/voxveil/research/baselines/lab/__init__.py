"""The baselines as `evaluate` and `audit` see them."""
