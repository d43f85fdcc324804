"""Pure rules about Samples."""
