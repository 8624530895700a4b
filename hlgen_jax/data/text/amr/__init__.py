"""Abstract Meaning Representation: parsers, a parse cache, and graph-to-tree conversion."""
