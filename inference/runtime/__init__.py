"""How work is compiled, and where it runs."""
