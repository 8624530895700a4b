"""The protocol that every model family implements, and the modules that several of them use."""
