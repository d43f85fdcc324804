"""Sources of Samples, and the Fleet that watches them."""
