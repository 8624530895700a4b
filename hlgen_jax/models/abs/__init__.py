"""ABS and ABS+AMR."""
