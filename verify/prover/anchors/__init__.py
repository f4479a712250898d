"""Finds anchors for a trained network: samples its states, covers them, and grows the trees."""
