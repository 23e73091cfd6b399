"""Text, HTML and SVG for people to read. It is handed plain values, and escapes all of them."""
