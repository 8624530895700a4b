"""SLGen and its variants."""
