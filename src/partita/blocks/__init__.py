"""What every layer shares: dense, sparse and frame blocks, and errors."""
