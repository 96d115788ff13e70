"""Files to frames and graphs, and back; area ids."""
