"""The Python side of the C types: indexing, printing, reading, and the table of their methods."""
