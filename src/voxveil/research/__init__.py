"""Published methods with known leaks. They run only when both sides name them."""
