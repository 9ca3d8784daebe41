"""Object storage, through the S3 API."""
