"""Folders of pictures to Parquet, and samples addressed by step."""
