"""Readers that convert input files to `Article` records."""
