"""Maps and figures from frames and arrays."""
