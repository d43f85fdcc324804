"""`--delete`: deletes from the target what the source does not have."""
