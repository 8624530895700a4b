"""One beam search for every model, and the rules that it keeps."""
