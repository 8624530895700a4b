"""Blind review: a sheet of anonymous headlines for editors to label, and its statistics."""
