"""Corpora and sample files to prepared datasets."""
