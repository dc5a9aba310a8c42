"""From a checked recipe and labelled images to a trained cascade."""
