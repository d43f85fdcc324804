"""The keys that start a job: a new one, or one of the user's again."""
