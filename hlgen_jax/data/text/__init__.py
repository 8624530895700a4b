"""Text analysis (sentences, tokens, entities, discourse markers) and detokenization."""
