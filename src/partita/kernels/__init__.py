"""Native loops, generated as LLVM vector code, and random numbers."""
