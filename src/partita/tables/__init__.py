"""What can be done with frames: reshaping, cleaning, encoding and mapping. Knows no DML."""
