"""What is done to features once they are computed."""
