"""What many actors buy, and what they cost the driver."""
