"""Conversion of articles to arrays: features, shards and their manifest, buckets and batches."""
