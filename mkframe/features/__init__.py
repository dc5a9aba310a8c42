"""From descriptors to feature maps, and from maps to the histograms of a box."""
