"""Adjacency, its audit and its edits."""
