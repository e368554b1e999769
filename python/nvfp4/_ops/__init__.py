"""The products and the conversions, for any array library."""
