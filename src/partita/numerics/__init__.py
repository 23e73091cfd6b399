"""Mathematics on computed blocks, for the builtins that are no formula of the algebra's operations."""
