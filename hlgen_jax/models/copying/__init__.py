"""`slgen_copy`: a subword model that can copy from the article."""
